// Package suite holds the end-to-end tests of the agent: the built programs, the
// real gate and sandbox, and a scripted model.
package suite
