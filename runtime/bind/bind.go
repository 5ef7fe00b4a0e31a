// Package bind is what generated code calls. Programs do not use it themselves:
// it changes together with the generator.
package bind

import (
	"slices"
	"sync"
	"time"

	"github.com/sagagen/sagagen/runtime/internal/queue"
	"github.com/sagagen/sagagen/runtime/internal/value"
)

// ContractV1 is named by generated code, which so stops compiling against a runtime with another contract.
const ContractV1 = true

// None stands for a missing input or result.
type None struct{}

// Package is a generated package.
type Package struct {
	Path   string
	Errors []Error
	Queues []Queue
	Uses   []*Package // The generated packages that it imports, for their errors and queues.

	once  sync.Once
	table value.Errors
}

func (p *Package) errors() value.Errors {
	p.once.Do(func() {
		p.table = value.Builtin
		for _, e := range p.Errors {
			p.table = p.table.With(e.known)
		}
		for _, used := range p.Uses {
			p.table = p.table.With(used.errors()...)
		}
	})
	return p.table
}

// Queue is a //saga:queue.
type Queue struct {
	Name              string
	Concurrency, Rate int
	Per               time.Duration
	Workflows         []string // That go through it by default.
}

// queueOf returns the default queue of one of the package's workflows.
func (p *Package) queueOf(workflow string) string {
	for _, q := range p.Queues {
		if slices.Contains(q.Workflows, workflow) {
			return q.Name
		}
	}
	return ""
}

// queues returns the queues of the package and of those it uses.
func (p *Package) queues(seen map[*Package]bool) (all []queue.Queue) {
	if seen[p] {
		return nil
	}
	seen[p] = true
	for _, q := range p.Queues {
		all = append(all, queue.Queue{Name: q.Name, Concurrency: q.Concurrency, Rate: q.Rate, Per: q.Per})
	}
	for _, used := range p.Uses {
		all = append(all, used.queues(seen)...)
	}
	return all
}

// Error is an error that keeps its identity when it is stored.
type Error struct{ known value.Known }

// Sentinel is an error variable, by the import path of its package and its stored name.
func Sentinel[E error](pkg, name string, v *E) Error { return Error{value.Sentinel(pkg, name, v)} }

// Constant is an error constant.
func Constant[E error](pkg, name string, v E) Error { return Sentinel(pkg, name, &v) }

// ErrorType is an error type, which keeps its fields.
func ErrorType[E error](pkg, name string) Error { return Error{value.Type[E](pkg, name)} }

// Rejection makes e a definite "no".
func Rejection(e Error) Error {
	e.known.Rejection = true
	return e
}
