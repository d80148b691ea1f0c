// Package suite tests larb image and --image from end to end, against Debian's
// docker-registry on loopback and archives that skopeo writes.
package suite
