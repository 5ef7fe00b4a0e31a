module example.com/shop

go 1.26

require (
	example.com/libs v1.0.0
	github.com/sagagen/sagagen v1.0.0
)
