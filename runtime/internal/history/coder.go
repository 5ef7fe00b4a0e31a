package history

import (
	"bytes"
	"encoding/binary"
	"errors"
)

var errDamaged = errors.New("it is damaged, or was written by a newer sagagen")

// coder writes records to buf, or reads them from it.
type coder struct {
	buf     []byte
	reading bool
	err     error
	recent  recent
	record
}

// record is the progress through one record.
type record struct {
	mask, bit uint32
	start     int
}

func (c *coder) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *coder) take(n int64) []byte {
	if n < 0 || n > int64(len(c.buf)) {
		c.fail(errDamaged)
		c.buf = nil
		return nil
	}
	b := c.buf[:n:n]
	c.buf = c.buf[n:]
	return b
}

func (c *coder) begin() (outer record) {
	outer, c.record = c.record, record{bit: 1, start: len(c.buf)}
	if !c.reading {
		c.buf = append(c.buf, 0, 0, 0)
	} else if b := c.take(3); b != nil {
		c.mask = uint32(b[0]) | uint32(b[1])<<8 | uint32(b[2])<<16
	}
	return outer
}

func (c *coder) end(outer record) {
	if !c.reading {
		c.buf[c.start], c.buf[c.start+1], c.buf[c.start+2] = byte(c.mask), byte(c.mask>>8), byte(c.mask>>16)
	} else if c.mask >= c.bit {
		c.fail(errDamaged)
	}
	c.record = outer
}

// field moves to the next field and reports whether it is stored.
func (c *coder) field(set bool) bool {
	bit := c.bit
	c.bit <<= 1
	if set && !c.reading {
		c.mask |= bit
	}
	return c.mask&bit != 0
}

func (c *coder) varint(v int64) int64 {
	if !c.reading {
		c.buf = binary.AppendVarint(c.buf, v)
		return v
	}
	v, n := binary.Varint(c.buf)
	if n <= 0 {
		n = -1
	}
	c.take(int64(n))
	return v
}

// A value is often in a row twice, as one step's result and the next one's argument. If it
// is among the row's latest few of at least minShared bytes, its place is stored for it.
const minShared = 32

type recent [4][]byte

// place returns where v is, from 1. If it is not there, it returns 0 and adds it.
func (r *recent) place(v []byte) int {
	if len(v) < minShared {
		return 0
	}
	for i := range r {
		if bytes.Equal(r[i], v) {
			return i + 1
		}
	}
	r.add(v)
	return 0
}

func (r *recent) add(v []byte) {
	if len(v) >= minShared {
		copy(r[1:], r[:])
		r[0] = v
	}
}

func (c *coder) rawBytes(v *[]byte) {
	if !c.reading {
		if place := c.recent.place(*v); place > 0 {
			c.varint(int64(-place))
		} else {
			c.varint(int64(len(*v)))
			c.buf = append(c.buf, *v...)
		}
	} else if n := c.varint(0); n < 0 && n >= -int64(len(c.recent)) && c.recent[-n-1] != nil {
		*v = c.recent[-n-1]
	} else {
		*v = c.take(n)
		c.recent.add(*v)
	}
}

func (c *coder) bytes(v *[]byte) {
	if c.field(len(*v) > 0) {
		c.rawBytes(v)
	}
}

func (c *coder) string(v *string) {
	if !c.field(*v != "") {
		return
	}
	if n := c.varint(int64(len(*v))); c.reading {
		*v = string(c.take(n))
	} else {
		c.buf = append(c.buf, *v...)
	}
}

func (c *coder) uid(v *UID) {
	if !c.field(*v != UID{}) {
		return
	}
	if c.reading {
		copy(v[:], c.take(int64(len(v))))
	} else {
		c.buf = append(c.buf, v[:]...)
	}
}

func (c *coder) bool(v *bool) {
	if set := c.field(*v); c.reading {
		*v = set
	}
}

func number[T ~uint8 | ~uint32 | ~int | ~int64](c *coder, v *T) {
	if !c.field(*v != 0) {
		return
	}
	if n := c.varint(int64(*v)); c.reading {
		*v = T(n)
	}
}

func optional[T any](c *coder, v **T, code func(*coder, *T)) {
	if !c.field(*v != nil) {
		return
	}
	if c.reading {
		*v = new(T)
	}
	code(c, *v)
}

func list[T any](c *coder, v *[]T, code func(*coder, *T)) {
	if !c.field(len(*v) > 0) {
		return
	}
	if n := c.varint(int64(len(*v))); c.reading {
		if n < 0 || n > int64(len(c.buf)) {
			c.fail(errDamaged)
			return
		}
		*v = make([]T, n)
	}
	for i := range *v {
		code(c, &(*v)[i])
	}
}
