// Package docs has the tests that keep the manual in step with the source.
// With -update they write docs/reference, which is what "make reference" does.
package docs
