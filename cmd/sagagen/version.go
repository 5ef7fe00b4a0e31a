package main

import (
	"errors"
	"fmt"
	"runtime/debug"
)

type versionCommand struct{}

func (versionCommand) Run() error {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return errors.New("this binary was built without module information")
	}
	version := info.Main.Version
	if info.Main.Replace != nil {
		version += " => " + info.Main.Replace.Path
	}
	_, err := fmt.Println("sagagen", version, info.GoVersion)
	return err
}
