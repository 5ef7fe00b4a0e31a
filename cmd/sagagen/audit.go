package main

import (
	"errors"
	"fmt"
	"os/user"
	"strings"
)

// auditFlags are the arguments of every command that is audited.
type auditFlags struct {
	Reason string `required:"" placeholder:"TEXT" help:"Why, for the audit trail."`
	actorFlags
}

// AfterApply is called by kong, once the flags have their values.
func (f *auditFlags) AfterApply() error {
	if strings.TrimSpace(f.Reason) == "" {
		return errors.New("--reason is empty")
	}
	return f.actorFlags.AfterApply()
}

type actorFlags struct {
	Actor string `placeholder:"NAME" help:"Who you are, for the audit trail (default: the OS user)."`
}

func (f *actorFlags) AfterApply() error {
	if f.Actor != "" {
		return nil
	}
	u, err := user.Current()
	if err != nil {
		return fmt.Errorf("give --actor, since the OS user is not known: %w", err)
	}
	f.Actor = u.Username
	return nil
}
