package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// fields expands the braces of a word, which makes several.
func (w *walker) fields(word *syntax.Word, s scope) []Word {
	const maxBraces, maxFields = 8, 256
	braces, size := 0, len(s.text(word))
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			braces += strings.Count(lit.Value, "{")
		}
	}
	if braces == 0 {
		return []Word{w.word(word.Parts, s)}
	}
	var all [][]syntax.WordPart
	if split := (&syntax.Word{Parts: slices.Clone(word.Parts)}); braces <= maxBraces {
		syntax.SplitBraces(split)
		all = alternatives(split.Parts, maxFields)
	}
	if all == nil || !w.afford(len(all)*size) {
		w.unresolved("it uses a sequence or a large brace expansion")
		whole := w.word(word.Parts, s)
		whole.Kind = Dynamic
		return []Word{whole}
	}
	var fields []Word
	for _, parts := range all {
		// Bash drops an alternative that is empty and not quoted.
		quoted := slices.ContainsFunc(parts, func(p syntax.WordPart) bool { _, plain := p.(*syntax.Lit); return !plain })
		if field := w.word(parts, s); field.Text != "" || quoted {
			fields = append(fields, field)
		}
	}
	return fields
}

// alternatives returns nil for a sequence, and for more than limit results.
func alternatives(parts []syntax.WordPart, limit int) [][]syntax.WordPart {
	all := [][]syntax.WordPart{nil}
	for _, part := range parts {
		brace, ok := part.(*syntax.BraceExp)
		if !ok {
			for i := range all {
				all[i] = append(all[i], part)
			}
			continue
		}
		var next [][]syntax.WordPart
		for _, head := range all {
			for _, elem := range brace.Elems {
				tails := alternatives(elem.Parts, limit)
				if brace.Sequence || tails == nil || len(next)+len(tails) > limit {
					return nil
				}
				for _, tail := range tails {
					next = append(next, slices.Concat(head, tail))
				}
			}
		}
		all = next
	}
	return all
}

// word removes quotes, and visits the commands in substitutions.
func (w *walker) word(parts []syntax.WordPart, s scope) Word {
	out := Word{Kind: Literal}
	var b strings.Builder
	bracket := false
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			for i := 0; i < len(p.Value); i++ {
				switch c := p.Value[i]; {
				case c == '\\' && i+1 < len(p.Value):
					i++
				case c == '*' || c == '?' || c == ']' && bracket:
					out.Kind = min(out.Kind, Glob)
				case c == '[':
					bracket = true
				}
				b.WriteByte(p.Value[i])
			}
		case *syntax.SglQuoted:
			if p.Dollar {
				b.WriteString(w.ansiC(p.Value))
			} else {
				b.WriteString(p.Value)
			}
		case *syntax.DblQuoted:
			w.quoted(p.Parts, "$`\"\\", &b, &out, s)
		default:
			w.expansion(p, &b, &out, s)
		}
	}
	out.Text = b.String()
	return out
}

// quoted reads text in which a backslash escapes only the special characters.
func (w *walker) quoted(parts []syntax.WordPart, special string, b *strings.Builder, out *Word, s scope) {
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			w.expansion(part, b, out, s)
			continue
		}
		for i := 0; i < len(lit.Value); i++ {
			if lit.Value[i] == '\\' && i+1 < len(lit.Value) && strings.IndexByte(special, lit.Value[i+1]) >= 0 {
				i++
			}
			b.WriteByte(lit.Value[i])
		}
	}
}

func (w *walker) document(r *syntax.Redirect, s scope) Word {
	special := "$`\\"
	if strings.ContainsAny(s.text(r.Word), `'"\`) {
		special = ""
	}
	out := Word{Kind: Literal}
	var b strings.Builder
	w.quoted(r.Hdoc.Parts, special, &b, &out, s)
	out.Text = b.String()
	return out
}

func (w *walker) expansion(part syntax.WordPart, b *strings.Builder, out *Word, s scope) {
	w.unresolved("it uses a variable or a substitution")
	out.Kind = Dynamic
	out.Download = cmp.Or(w.downloadIn(func() { w.walk(part, s) }), out.Download)
	if p, ok := part.(*syntax.ParamExp); ok && p.Short && p.Param != nil {
		b.WriteString("${" + p.Param.Value + "}")
	} else {
		b.WriteString("${_}") // the text itself would make nesting quadratic
	}
}

// ansiC decodes the inside of $'...'.
func (w *walker) ansiC(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		if s[0] != '\\' || len(s) == 1 {
			b.WriteByte(s[0])
			s = s[1:]
			continue
		}
		if i := strings.IndexByte(`abeEfnrtv\'"?`, s[1]); i >= 0 {
			b.WriteByte("\a\b\x1b\x1b\f\n\r\t\v\\'\"?"[i])
			s = s[2:]
			continue
		}
		start, width, base := 1, 3, 8
		if i := strings.IndexByte("xuU", s[1]); i >= 0 {
			start, width, base = 2, 2<<i, 16
		}
		end := start
		for end < min(len(s), start+width) && strings.IndexByte("0123456789abcdefABCDEF"[:max(8, (base-5)*2)], s[end]) >= 0 {
			end++
		}
		n, err := strconv.ParseUint(s[start:end], base, 32)
		switch {
		case err != nil:
			w.hide("it uses an unusual escape in $'...'")
		case s[1] == 'u' || s[1] == 'U':
			b.WriteRune(rune(n))
		default:
			b.WriteByte(byte(n))
		}
		s = s[end:]
	}
	text, _, _ := strings.Cut(b.String(), "\x00") // as bash does
	return text
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func asAssignment(w Word) (Assignment, bool) {
	name, value, ok := strings.Cut(w.Text, "=")
	w.Text = value
	return Assignment{Name: strings.TrimSuffix(name, "+"), Value: w}, ok && name != "" && name[0] != '-'
}

// join makes one word of several, as eval does.
func join(words []Word) Word {
	out, texts := Word{Kind: Literal}, make([]string, len(words))
	for i, w := range words {
		texts[i], out.Kind, out.Download = w.Text, min(out.Kind, w.Kind), cmp.Or(out.Download, w.Download)
	}
	out.Text = strings.Join(texts, " ")
	return out
}
