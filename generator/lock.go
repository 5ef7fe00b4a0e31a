package generator

import (
	"errors"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/lock"
)

// lock compares each target with its saga.lock, and brings that up to date.
func (p *pipeline) lock() error {
	for _, pkg := range p.packages {
		if !pkg.Target {
			continue
		}
		file := File{Path: filepath.Join(pkg.Dir, contract.LockFile)}
		var old *lock.Lock
		if text, err := os.ReadFile(file.Path); err == nil {
			var damage *lock.Damage
			if old, damage = lock.Parse(text); damage != nil {
				p.report.AddAt(token.Position{Filename: file.Path, Line: damage.Line, Column: 1}, damage.Message, damage.Fix)
			}
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if pkg.IllTyped || len(pkg.Sources) == 0 {
			continue
		}
		now := lock.Build(pkg, p.report)
		if now == nil {
			continue
		}
		if old != nil {
			lock.Compare(old, now, pkg, p.opts.Accept, p.report)
		}
		if !pkg.Empty() {
			file.Content = now.Format()
		}
		p.files = append(p.files, file)
	}
	return nil
}
