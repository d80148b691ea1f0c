package store

import "strings"

// Canonical spells a reference in full, as Docker does: "debian" is
// "docker.io/library/debian:latest", and a digest outranks a tag. It checks nothing.
// The library that does compiles its patterns at every start, so only larb-engine links it.
func Canonical(ref string) string {
	name, digest, pinned := strings.Cut(ref, "@")
	host, path, ok := strings.Cut(name, "/")
	if !ok || !strings.ContainsAny(host, ".:") && host != "localhost" && host == strings.ToLower(host) {
		host, path = "docker.io", name
	}
	if host == "index.docker.io" {
		host = "docker.io"
	}
	if host == "docker.io" && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	path, tag, tagged := strings.Cut(path, ":")
	switch {
	case pinned:
		return host + "/" + path + "@" + digest
	case !tagged:
		tag = "latest"
	}
	return host + "/" + path + ":" + tag
}
