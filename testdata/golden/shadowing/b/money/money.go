package money

type Amount string
