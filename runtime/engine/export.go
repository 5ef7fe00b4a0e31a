package engine

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/sagagen/sagagen/runtime/internal/client"
	"github.com/sagagen/sagagen/runtime/internal/history"
	"github.com/sagagen/sagagen/runtime/internal/journal"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// exportFormat is the version of [Export]. The history inside has a version of its own.
const exportFormat = 1

// Export is a run's current history, for [ReplayExports]. A file of them is their JSON, one after another.
//
// It holds the values and errors that the workflow has seen. It never holds the
// run's labels, or the request values that are carried to its steps.
type Export struct {
	Format   int    `json:"sagagen_export"`
	Workflow string `json:"workflow"`
	ID       string `json:"id"`
	Status   Status `json:"status"`
	Version  int    `json:"version"`

	// Codec names the codec that History is encoded with. Without one, anyone can read it.
	Codec string `json:"codec,omitempty"`
	// Redacted says that fields tagged saga:"secret" were emptied.
	Redacted bool   `json:"redacted,omitempty"`
	History  []byte `json:"history"`
}

// ExportOptions let more into an export than is safe by default.
type ExportOptions struct {
	// Decrypt writes the history without [Config.Codec].
	Decrypt bool
	// Secrets keeps the fields tagged saga:"secret", which otherwise replay as zero.
	Secrets bool
}

// Export returns a run's history, or [ErrNotFound].
func (o Operator) Export(ctx context.Context, workflow, id string, opts ExportOptions) (Export, error) {
	c := client.Of(o)
	run, err := c.Load(ctx, journal.Key{Workflow: workflow, ID: id})
	if err != nil {
		return Export{}, err
	}
	x := Export{Format: exportFormat, Workflow: workflow, ID: id, Status: Status(run.State.Status()), Version: run.State.Version}
	for i := range run.Events {
		e := &run.Events[i]
		if e.Values = nil; !opts.Secrets {
			x.redact(&e.Content)
		}
	}
	format := c.Env().Format
	if opts.Decrypt {
		format.Codec = nil
	} else if format.Codec != nil {
		x.Codec = format.Codec.Name()
	}
	x.History, err = format.Encode(run.Events)
	return x, err
}

// redact puts null in the place of each secret, since that decodes as any type.
func (x *Export) redact(c *history.Content) {
	redact := func(stored *[]byte) {
		if value.HasSecrets(*stored) {
			shown := value.Show(*stored)
			*stored, x.Redacted = bytes.ReplaceAll(shown, []byte(":"+value.Hidden), []byte(":null")), true
		}
	}
	all := func(v *[]byte, args [][]byte) {
		redact(v)
		for i := range args {
			redact(&args[i])
		}
	}
	all(&c.Value, c.Args)
	for i := range c.Owed {
		all(&c.Owed[i].Value, c.Owed[i].Args)
	}
	if c.Err != nil {
		for i := range c.Err.Marks {
			redact(&c.Err.Marks[i].Value)
		}
	}
}

// readExports yields the exports in r. An error ends it.
func readExports(r io.Reader) iter.Seq2[Export, error] {
	return func(yield func(Export, error) bool) {
		const bom = "\ufeff"
		buffered := bufio.NewReader(r)
		if start, _ := buffered.Peek(len(bom)); string(start) == bom { // The decoder meets any error again.
			_, _ = buffered.Discard(len(bom))
		}
		for d, n := json.NewDecoder(buffered), 1; ; n++ {
			var x Export
			err := d.Decode(&x)
			switch {
			case errors.Is(err, io.EOF):
				return
			case x.Format > exportFormat:
				err = fmt.Errorf("it has format %d, and this build knows only %d: upgrade sagagen", x.Format, exportFormat)
			case err == nil && x.Format != exportFormat:
				err = errors.New("it was not written by `sagagen runs export`")
			}
			if err != nil {
				yield(x, fmt.Errorf("export %d: %w", n, err))
				return
			}
			if !yield(x, nil) {
				return
			}
		}
	}
}
