package text_test

import (
	"os/exec"
	"testing"

	"larb/internal/text"
)

func TestEscape(t *testing.T) {
	for in, want := range map[string]string{
		"naïve 日本":       "naïve 日本",
		"a\x1b[2Kb":      `a\x1b[2Kb`,
		"one\ntwo\r":     `one\ntwo\r`,
		"a\u202eb\u200b": `a\u202eb\u200b`,
		"\u3164\ufe0f":   `\u3164\ufe0f`,
		"\xff\u009b":     `\xff\u009b`,
	} {
		if got := text.Escape(in); got != want {
			t.Errorf("Escape(%q) = %s, want %s", in, got, want)
		}
	}
}

func TestWordSurvivesTheShell(t *testing.T) {
	for _, in := range []string{"", "plain/path", "a b", "it's", "$(id)", "~", "*", "a\nb'\\", "\x1b[0m\xff", "é\u200b"} {
		word := text.Word(in)
		if text.Escape(word) != word {
			t.Errorf("Word(%q) = %q is not safe to show", in, word)
		}
		cmd := exec.Command("bash", "-c", "printf %s "+word)
		cmd.Env = []string{}
		if out, err := cmd.Output(); err != nil || string(out) != in {
			t.Errorf("bash read %s as %q (%v), want %q", word, out, err, in)
		}
	}
}
