package deep

import "time"

func Stamp() int64 { return time.Now().Unix() }

type Wall struct{}

func (Wall) Now() time.Time { return time.Now() }
