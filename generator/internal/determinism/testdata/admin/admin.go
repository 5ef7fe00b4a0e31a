package admin

import "example.com/shop/lib"

func Raise() { lib.Sibling++ }
