// Package suite holds the end-to-end cases that every backend must pass. They
// drive the built programs against the real engine, kernel and tools. A refusal
// is shown with a canary, beside a control that succeeds.
package suite
