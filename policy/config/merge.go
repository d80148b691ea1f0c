package config

import (
	"fmt"
	"slices"
	"strings"
)

// Effective is the configuration in force.
type Effective struct {
	Config
	Settings []Setting // every value that is set or has a default, with secrets masked
	Warnings []string  // what the repository asked for and did not get, one line each
	Pending  []Setting // proposals that wait for the user to accept them

	entries []entry
}

// Merge lays the user's file over the defaults, and over that what the
// repository's may change. Its proposals count only if acceptedDigest is its
// Digest. Either file may be nil.
func Merge(user, repo *File, acceptedDigest string) Effective {
	m := merger{index: map[string]int{}}
	for i := range keys {
		if k := &keys[i]; k.preset != "" {
			m.take(entry{key: k, source: "default", items: []item{{text: k.preset, source: "default"}}})
		}
	}
	owned := map[string]bool{} // the user's tables
	for _, e := range user.all() {
		m.take(e)
		if e.table != nil {
			owned[e.table.String()] = true
		}
	}

	var out Effective
	warned := map[string]bool{}
	ignore := func(e entry, name, why string) {
		if !warned[name] {
			warned[name] = true
			out.Warnings = append(out.Warnings, fmt.Sprintf("%s: ignored %s: %s", e.source, clip(name), why))
		}
	}
	accepted := acceptedDigest != "" && acceptedDigest == repo.Digest()
	for _, e := range repo.all() {
		switch e.key.repo {
		case tightens:
			m.take(e)
		case lowers:
			i, limited := m.index[e.name()]
			if !limited || e.amount() < m.entries[i].amount() {
				m.take(e)
			} else if now := m.entries[i]; e.amount() > now.amount() {
				ignore(e, e.name(), "a repository cannot raise it above "+now.items[0].text)
			}
		case proposes:
			// A shadowed table is pending too: the digest covers it, and it
			// comes into force if the user later removes theirs.
			if !accepted {
				out.Pending = append(out.Pending, e.rows(false)...)
			}
			if e.table != nil && owned[e.table.String()] {
				ignore(e, e.table.String(), "your own config has one of that name")
			} else if accepted {
				m.take(e)
			}
		default:
			ignore(e, e.name(), "only your own config can set it")
		}
	}

	out.entries = m.sorted()
	out.Config = build(out.entries)
	for _, e := range out.entries {
		out.Settings = append(out.Settings, e.rows(true)...)
	}
	return out
}

// Origin returns where a value in force came from, "default" or FILE:LINE, and
// "" if key has no such value. An item of a list is given as Config holds it,
// not masked; for a key with a single value, "" will do.
func (e Effective) Origin(key, value string) string {
	for _, en := range e.entries {
		if en.name() != key {
			continue
		}
		if !en.list && value == "" {
			return en.source
		}
		for _, it := range en.items {
			if it.text == value {
				return it.source
			}
		}
	}
	return ""
}

// merger holds one entry for each key in force.
type merger struct {
	entries []entry
	index   map[string]int // by name
}

// take replaces a single value and extends a list. It changes no File.
func (m *merger) take(e entry) {
	i, ok := m.index[e.name()]
	switch {
	case !ok:
		m.index[e.name()] = len(m.entries)
		m.entries = append(m.entries, e)
	case e.list:
		have := map[string]bool{}
		for _, it := range m.entries[i].items {
			have[it.text] = true
		}
		fresh := slices.DeleteFunc(slices.Clone(e.items), func(it item) bool { return have[it.text] })
		m.entries[i].items = slices.Concat(m.entries[i].items, fresh)
	default:
		m.entries[i] = e
	}
}

// sorted returns the entries in the order of keys, except that the tables of a
// section stay in the order written.
func (m *merger) sorted() []entry {
	rank := func(e entry) int {
		if e.table == nil {
			return slices.IndexFunc(keys, func(k key) bool { return k.name == e.key.name })
		}
		return slices.IndexFunc(keys, func(k key) bool { return strings.HasPrefix(k.name, e.table.pattern) })
	}
	byRank := make([][]entry, len(keys))
	for _, e := range m.entries {
		byRank[rank(e)] = append(byRank[rank(e)], e)
	}
	return slices.Concat(byRank...)
}
