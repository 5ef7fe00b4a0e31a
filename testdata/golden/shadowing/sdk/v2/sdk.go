package sdk

type Token string
