// Package e2e tests the built commands against the local cluster. Run it with
// "make e2e", which installs the programs and sets the build tag.
package e2e
