package history

import (
	"errors"
	"fmt"
	"slices"
)

// formatVersion is the first byte of every stored row of events.
const formatVersion = 1

// Codec transforms stored rows, for example to encrypt them.
type Codec interface {
	Name() string
	Encode(plain []byte) ([]byte, error)
	Decode(stored []byte) ([]byte, error)
}

// Format writes and reads rows of events.
//
// A row is the version byte, the length and name of its codec if it has one, and
// each event as a record. The records' values are encoding/json's. A record is a 3-byte
// mask of the fields that are not zero, then those fields in order: integers as
// varints, bytes and lists after their length. A value of length -n repeats the
// nth latest in its row. A release may add fields at the end of a record;
// a reader refuses a record with a field that it does not know.
type Format struct {
	// Codec, if set, encodes the records of each row that is written.
	Codec Codec
}

// Encode returns the row that holds events.
func (f Format) Encode(events []Event) ([]byte, error) {
	size, values := 16, recent{}
	count := func(v []byte) {
		if size += 4; values.place(v) == 0 {
			size += len(v)
		}
	}
	for i := range events {
		e := &events[i]
		size += 28 + len(e.Name)
		count(e.Value)
		for _, a := range e.Args {
			count(a)
		}
	}
	c := coder{buf: append(make([]byte, 0, size), formatVersion, 0)}
	var last Time
	for i := range events {
		c.event(&events[i], &last)
	}
	if f.Codec == nil {
		return c.buf, nil
	}
	name := f.Codec.Name()
	stored, err := f.Codec.Encode(c.buf[2:])
	if err != nil {
		return nil, fmt.Errorf("codec %s: %w", name, err)
	}
	return slices.Concat([]byte{formatVersion, byte(len(name))}, []byte(name), stored), nil
}

// records returns the records of a row.
func (f Format) records(row []byte) ([]byte, error) {
	if len(row) < 2 || row[0] != formatVersion || len(row) < 2+int(row[1]) {
		return nil, errors.New("the history is in a format that this build does not know: upgrade sagagen")
	}
	name, records := string(row[2:2+int(row[1])]), row[2+int(row[1]):]
	if name == "" {
		return records, nil
	}
	if f.Codec == nil || f.Codec.Name() != name {
		return nil, fmt.Errorf("the history was written with codec %q, which this process is not configured with", name)
	}
	records, err := f.Codec.Decode(records)
	if err != nil {
		return nil, fmt.Errorf("codec %s: %w", name, err)
	}
	return records, nil
}

// Decode appends the events of rows to events. They share the rows' memory.
func (f Format) Decode(events []Event, rows ...[]byte) ([]Event, error) {
	events = slices.Grow(events, 3*len(rows))
	c := new(coder)
	for _, row := range rows {
		records, err := f.records(row)
		if err != nil {
			return nil, err
		}
		*c = coder{buf: records, reading: true}
		var last Time
		for len(c.buf) > 0 && c.err == nil {
			events = append(events, Event{})
			c.event(&events[len(events)-1], &last)
		}
		if c.err != nil {
			return nil, fmt.Errorf("event %d of the history: %w", len(events)-1, c.err)
		}
	}
	return events, nil
}

// event lists the fields of an event once, for both directions. Times are
// stored as differences, which are small.
func (c *coder) event(e *Event, last *Time) {
	outer := c.begin()
	var at, due Time
	never := e.Due == Never
	if !c.reading {
		at = e.At - *last
	}
	if e.Due != 0 && !never {
		due = (e.Due-e.At)<<1 | 1
	}
	number(c, &e.Kind)
	number(c, &at)
	number(c, &due)
	c.bool(&never)
	number(c, &e.Op)
	number(c, &e.Call)
	number(c, &e.Role)
	number(c, &e.Ending)
	number(c, &e.Reason)
	number(c, &e.Flags)
	number(c, &e.Target)
	number(c, &e.Seq)
	c.string(&e.Name)
	c.string(&e.Actor)
	if c.field(e.Safety != Safety{}) {
		c.safety(&e.Safety)
	}
	optional(c, &e.Link, (*coder).link)
	if c.field(len(e.Value)+len(e.Args)+len(e.Text)+len(e.Owed)+len(e.Values) > 0 || e.Err != nil) {
		c.content(&e.Content)
	}
	c.end(outer)
	if c.reading {
		e.At = *last + at
		if never {
			e.Due = Never
		} else if due != 0 {
			e.Due = e.At + due>>1
		}
	}
	*last = e.At
}

func (c *coder) content(v *Content) {
	outer := c.begin()
	c.bytes(&v.Value)
	list(c, &v.Args, (*coder).rawBytes)
	optional(c, &v.Err, (*coder).error)
	c.string(&v.Text)
	list(c, &v.Owed, (*coder).debt)
	list(c, &v.Values, (*coder).pair)
	c.end(outer)
}

func (c *coder) safety(v *Safety) {
	outer := c.begin()
	number(c, &v.Traits)
	number(c, &v.Order)
	number(c, &v.Settle)
	number(c, &v.KeyLife)
	c.end(outer)
}

func (c *coder) link(v *Link) {
	outer := c.begin()
	c.string(&v.Workflow)
	c.string(&v.ID)
	c.uid(&v.UID)
	number(c, &v.Op)
	c.end(outer)
}

func (c *coder) error(v *Error) {
	outer := c.begin()
	c.string(&v.Text)
	list(c, &v.Marks, (*coder).mark)
	c.bool(&v.Exact)
	c.end(outer)
}

func (c *coder) mark(v *Mark) {
	outer := c.begin()
	c.string(&v.Name)
	c.bytes(&v.Value)
	c.end(outer)
}

func (c *coder) debt(v *Debt) {
	outer := c.begin()
	c.string(&v.Workflow)
	c.string(&v.Name)
	c.uid(&v.Key)
	if c.field(true) {
		c.safety(&v.Safety)
	}
	list(c, &v.Args, (*coder).rawBytes)
	c.bytes(&v.Value)
	c.end(outer)
}

func (c *coder) pair(v *Pair) {
	outer := c.begin()
	c.string(&v.Key)
	c.string(&v.Value)
	c.end(outer)
}
