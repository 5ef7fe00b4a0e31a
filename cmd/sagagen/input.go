package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"
)

// word is text that is not empty.
type word string

func (w *word) Decode(ctx *kong.DecodeContext) error {
	if err := ctx.Scan.PopValueInto("text", w); err != nil || *w != "" {
		return err
	}
	return errors.New("it is empty")
}

// jsonArgument returns JSON given in place, or in a file as @NAME, or on standard input as -.
func jsonArgument(what, arg string) (data json.RawMessage, err error) {
	if name, ok := strings.CutPrefix(arg, "@"); ok {
		data, err = os.ReadFile(name)
	} else if data = []byte(arg); arg == "-" {
		data, err = io.ReadAll(os.Stdin)
	}
	if err != nil {
		return nil, usagef("cannot read %s: %w", what, err)
	}
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))); len(data) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, usagef("%s is not JSON: %w", what, err)
	}
	return data, nil
}
