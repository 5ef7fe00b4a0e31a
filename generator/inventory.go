package generator

import "context"

// Inventory is what one package gives a worker, by stored names.
type Inventory struct {
	Path      string
	Workflows []WorkflowVersions
	Steps     []StepFunctions
}

// WorkflowVersions is a workflow's version= and oldest=. Zero is not given.
type WorkflowVersions struct {
	Name            string
	Version, Oldest int
}

// StepFunctions says which functions a step has besides its own.
type StepFunctions struct {
	Name                string
	Probe, Compensation bool
}

// Inventories returns those of the packages that match and of the user's packages
// that they import. They may have gaps if [Generate] gives diagnostics.
func Inventories(ctx context.Context, opts Options) ([]Inventory, error) {
	p, err := analyse(ctx, opts)
	if err != nil {
		return nil, err
	}
	var all []Inventory
	for _, pkg := range p.packages {
		inventory := Inventory{Path: pkg.Path}
		for _, w := range pkg.Workflows {
			inventory.Workflows = append(inventory.Workflows, WorkflowVersions{w.Name, w.Directive.Version, w.Directive.Oldest})
		}
		for _, s := range pkg.Steps {
			inventory.Steps = append(inventory.Steps, StepFunctions{s.Name, s.Probe != nil, s.Compensation != nil})
		}
		all = append(all, inventory)
	}
	return all, nil
}
