// Package suite tests rules and grants through the built program.
package suite
