// Package frozen tests that what earlier releases stored still opens. Each
// folder of testdata/frozen holds a database, exported histories and a
// saga.lock, as the release with that format wrote them.
package frozen
