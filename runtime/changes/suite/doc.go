// Package suite tests confinement, drafts and undo through the built programs.
package suite
