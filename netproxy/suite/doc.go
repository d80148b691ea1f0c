// Package suite holds the end-to-end tests of the network: real clients in a real
// sandbox, against sites in a network namespace of the tests' own.
package suite
