package check

import (
	"fmt"
	"go/types"
	"reflect"
	"regexp"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// secretTags refuses a saga tag that would not keep its field from being shown.
type secretTags struct {
	*storedTypes
	seen [exposures]typeutil.Map
}

// exposure is what the types around a field do to its tag.
type exposure int

const (
	tagged    exposure = iota // the tag decides
	hidden                    // within a secret field, so it is hidden anyway
	marshaled                 // within a type whose marshaler decides where the field goes
	exposures
)

// tagPair also matches what reflect would not read as a key and a value, such as saga:secret.
var tagPair = regexp.MustCompile(`([^\s:",;]+)\s*:\s*(?:"(?:[^"\\]|\\.)*"|\S*)`)

// sagaTag returns the part of a tag that is meant for sagagen, or "".
func sagaTag(tag string) string {
	for _, pair := range tagPair.FindAllStringSubmatch(tag, -1) {
		if key := strings.ToLower(pair[1]); key == "saga" || key == "sagagen" {
			return pair[0]
		}
	}
	return ""
}

// walk looks at the fields in t. encoder is the type that makes e marshaled.
func (s *secretTags) walk(t types.Type, e exposure, encoder types.Type) {
	if s.seen[e].Set(t, true) != nil {
		return
	}
	if _, pointer := t.Underlying().(*types.Pointer); !pointer && e == tagged && gotypes.Marshals(t) {
		e, encoder = marshaled, t
	}
	switch u := t.Underlying().(type) {
	case *types.Map:
		s.walk(u.Key(), e, encoder)
		s.walk(u.Elem(), e, encoder)
	case interface{ Elem() types.Type }:
		s.walk(u.Elem(), e, encoder)
	case *types.Struct:
		for i := range u.NumFields() {
			inner := e
			if s.secret(u.Field(i), u.Tag(i), e, encoder) {
				inner = hidden
			}
			if e == marshaled || !leftOut(u, i) {
				s.walk(u.Field(i).Type(), inner, encoder)
			}
		}
	}
}

// secret reports whether a field is meant to be secret, and complains if it will not be.
func (s *secretTags) secret(field *types.Var, tag string, e exposure, encoder types.Type) bool {
	written := sagaTag(tag)
	switch {
	case written == "":
		return false
	case !s.editable(field):
	case reflect.StructTag(tag).Get("saga") != "secret":
		s.report.Add(field.Pos(), fmt.Sprintf("field %s has the tag %#q, which has no effect", field.Name(), written),
			`write saga:"secret", with a space between it and other tags, or remove it`)
	case e == marshaled:
		name := s.pkg.TypeString(encoder)
		s.report.Add(field.Pos(), fmt.Sprintf("field %s is tagged secret, but is stored by the marshaler of %s, where the tag has no effect", field.Name(), name),
			"put the tag on the field that holds the "+name+", or remove the marshaler")
	case e == tagged && field.Embedded():
		s.report.Add(field.Pos(), fmt.Sprintf("field %s is tagged secret, but is embedded, where the tag has no effect", field.Name()),
			"give the field a name, or tag the fields inside it")
	}
	return true
}
