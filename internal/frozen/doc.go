// Package frozen tests that what earlier releases stored still opens. Each
// folder of testdata/frozen holds a database, what was shown of it, exported
// histories and locks, as the release with that format wrote them.
package frozen
