// Package platforms declares a step once for each platform. Comments about a
// saga: step by step they describe it, and they are not directives:
//
//	//saga:step idempotent
package platforms
