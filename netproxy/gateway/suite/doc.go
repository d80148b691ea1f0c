// Package suite tests the gateway end to end: the vendors' own SDKs and agent
// programs in a real sandbox, where only a scripted model service can be reached.
package suite
