package permission

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"larb/policy/audit"
	"larb/policy/grants"
)

// user gives one answer to every question, and keeps the log.
type user struct {
	answer  Answer
	asked   int
	mu      sync.Mutex
	records []audit.Record
	full    error
}

func (u *user) Approve(context.Context, Question) (Answer, error) {
	u.asked++
	return u.answer, nil
}

func (u *user) Append(r audit.Record) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.records = append(u.records, r)
	return u.full
}

func session(store grants.Store, answer Answer) (*Gate, *user) {
	g, u := gateFor("agent"), &user{answer: answer}
	g.Grants, g.Approver, g.Log = must(OpenGrants(store, g.Project)), u, u
	return g, u
}

func TestHowLongAnAnswerLasts(t *testing.T) {
	for _, c := range []struct {
		name          string
		answer        Answer
		first, second string
		// questions in the first session, and for the second request in a new one
		now, later int
	}{
		{"once", Answer{Choice: Once}, "go vet ./a", "go vet ./a", 2, 1},
		{"session", Answer{Choice: Session}, "go vet ./a", "go vet ./b", 1, 1},
		{"always", Answer{Choice: Always}, "go vet ./a", "go vet ./b", 1, 0},
		{"edited", Answer{Choice: Always, Rules: []string{"exec(go *)"}}, "go vet", "go build", 1, 0},
		{"guardrail", Answer{Choice: Always}, "rm -rf build", "rm -rf build", 1, 0},
		{"a guardrail is exact", Answer{Choice: Session, Rules: []string{"exec(*)"}}, "rm -rf *", "rm -rf src", 2, 1},
		{"ask rule", Answer{Choice: Always}, "docker ps", "docker ps", 2, 1},
		{"substitution", Answer{Choice: Always}, "make $(ls)", "make $(ls)", 2, 1},
	} {
		store := grants.Store{Dir: t.TempDir()}
		g, u := session(store, c.answer)
		for _, line := range []string{c.first, c.second} {
			if v := must(g.Authorize(t.Context(), request("exec "+line))); v.Effect != Allow {
				t.Errorf("%s: %+v", c.name, v)
			}
		}
		g, later := session(store, Answer{})
		must(g.Authorize(t.Context(), request("exec "+c.second)))
		if u.asked != c.now || later.asked != c.later {
			t.Errorf("%s: asked %d then %d times, want %d then %d", c.name, u.asked, later.asked, c.now, c.later)
		}
	}
}

func TestAGrantIsLoggedAndCanBeRevokedInMidSession(t *testing.T) {
	store := grants.Store{Dir: t.TempDir()}
	g, u := session(store, Answer{Choice: Always})
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { must(g.Authorize(t.Context(), request("exec make"))) })
	}
	wg.Wait()
	if r := u.records[0]; u.asked != 1 || len(u.records) != 5 || r.Grants[0] != "exec(make)" || u.records[4].Target != "exec(make)" {
		t.Errorf("asked %d times, logged %+v", u.asked, u.records)
	}
	must(store.Remove(g.Project, "exec(make)"))
	u.answer = Answer{Reason: "use just"}
	if v := must(g.Authorize(t.Context(), request("exec make"))); v.Effect != Deny || !strings.Contains(v.Reason, "use just") {
		t.Errorf("%+v", v)
	}
}

func TestAuthorizeFailsClosed(t *testing.T) {
	g, u := session(grants.Store{Dir: t.TempDir()}, Answer{Choice: Once})
	g.Approver = nil
	if v := must(g.Authorize(t.Context(), request("exec make"))); v.Effect != Deny || !strings.Contains(v.Reason, "no terminal") {
		t.Errorf("%+v", v)
	}
	u.full = errors.New("disk full")
	if v, err := g.Authorize(t.Context(), request("exec ls")); v.Effect != Deny || err == nil {
		t.Errorf("%+v, %v", v, err)
	}
}
