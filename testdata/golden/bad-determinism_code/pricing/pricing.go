package pricing

import "time"

func Surge() bool { return hour() > 17 }

func hour() int { return time.Now().Hour() }
