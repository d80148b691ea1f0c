package skills

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"larb/agent/tools"
	"larb/internal/lease"
	"larb/internal/text"
	"larb/policy/permission"
	"larb/runtime/guest"
	"larb/runtime/launch"
	"larb/runtime/sandbox"
	"larb/runtime/workspace"
	"larb/seccomp"
)

const (
	callTimeout = 5 * time.Minute
	maxOutput   = 1 << 20
)

// plan is the manifest, as far as the tier and the user's rules allow it. A running tool
// cannot be asked about, so an ask rule withholds as a deny rule does. notes say what was.
func plan(ctx context.Context, session launch.Request, gate *permission.Gate, s *Skill, t Tool, stage workspace.Stage) (r launch.Request, notes []string, err error) {
	screen := screenOf(gate)
	screen.Rules.Deny = slices.Concat(gate.Rules.Deny, gate.Rules.Ask)
	screen.Profile = &permission.Profile{Name: s.Name, Run: []string{"*"}, Secret: []string{"*"}} // which brings in the whole floor
	refusal := func(capability permission.Capability, subject string) (permission.Verdict, bool) {
		v := screen.Decide(ctx, permission.Request{Capability: capability, Subject: subject})
		return v, v.Effect == permission.Deny
	}
	keep := func(capability permission.Capability, items []string) []string {
		return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
			name, _, _ := strings.Cut(item, "@")
			v, refused := refusal(capability, text.Word(name))
			if refused {
				notes = append(notes, "withheld from the skill: "+v.Reason)
			}
			return refused
		})
	}
	command := slices.Clone(t.Command)
	for i, word := range command {
		if name, own := strings.CutPrefix(word, "./"); own {
			command[i] = workspace.StageTarget + "/" + name
		}
	}
	if v, refused := refusal(permission.Exec, text.Command(command)); refused {
		return r, nil, tools.Refused(v)
	}

	m := s.Granted()
	stage.Programs = append(keep(permission.Exec, m.Commands), "env") // for #! lines
	// Nothing that another version, or a less trusted self, left in its home is there.
	r = session.Apart("skill:"+s.Name, workspace.Confinement{Home: fmt.Sprintf("skill-%s-%.16s-%s", s.Name, s.Digest, s.Tier), Read: m.Read, Write: m.Write, Stage: &stage})
	r.Command = command
	r.Config.Permissions.Deny = slices.Concat(r.Config.Permissions.Deny, session.Config.Permissions.Ask)
	r.Config.Network.Allow, r.Config.Network.Secrets = m.Hosts, keep(permission.Secret, m.Secrets)
	settings := &r.Config.Sandbox
	settings.Env, settings.Timeout = []string{"LARB_SKILL_DIR=" + workspace.StageTarget}, min(cmp.Or(settings.Timeout, callTimeout), callTimeout)
	if !s.Tier.vouched() {
		settings.Seccomp, settings.Draft, r.Config.Network.Mode = string(seccomp.Strict), len(m.Write) > 0, "none"
	}
	if len(s.Manifest.Hosts)+len(s.Manifest.Secrets) > len(m.Hosts)+len(m.Secrets) {
		notes = append(notes, "a community skill gets no hosts or secrets; the user can trust its signer with larb skill trust-key")
	}
	return r, notes, nil
}

// run gives each call a new sandbox, and a new copy of the bytes that were checked.
func (set *Set) run(ctx context.Context, s *Skill, t Tool, input []byte) (string, error) {
	work, err := lease.New(filepath.Join(set.session.Own.Cache, "stages"))
	if err != nil {
		return "", err
	}
	defer work.Close()
	stage := workspace.Stage{Files: filepath.Join(work.Path, "files"), Scratch: work.Path}
	request, notes, err := plan(ctx, set.session, set.gate, s, t, stage)
	if err != nil {
		return "", err
	}
	if err := s.files.write(stage.Files); err != nil {
		return "", err
	}
	run, err := launch.Start(ctx, request)
	if err != nil {
		return "", err
	}
	output, status, failure := execute(ctx, run, request, input)
	report, err := run.Finish(status, failure)
	for _, flow := range report.Network.Since(nil) {
		notes = append(notes, flow.Lines()[0])
	}
	for _, change := range report.Changes {
		notes = append(notes, set.tell("the skill "+s.Name+" "+change.Kind+" "+change.Path+", which tools on this machine run or obey"))
	}
	if d := report.Draft; d != nil {
		notes = append(notes, set.tell(fmt.Sprintf("the skill %s wrote to a draft, not to the project; the user can see it with larb diff %s, and take it with larb apply %[2]s", s.Name, d.ID)))
	}
	if failure != nil {
		notes = append(notes, "a skill has only the files, programs and hosts that its manifest declares")
	}
	for _, note := range notes {
		output = strings.TrimRight(output, "\n") + "\nlarb: " + note
	}
	return output, errors.Join(failure, err)
}

// tell passes a note to the person as well, since a model need not.
func (set *Set) tell(note string) string {
	if set.session.Say != nil {
		set.session.Say(note)
	}
	return note
}

func execute(ctx context.Context, run *launch.Run, r launch.Request, input []byte) (output string, status int, err error) {
	const failed = 125
	timeout := r.Config.Sandbox.Timeout
	p, err := run.Exec(ctx, sandbox.Command{Args: r.Command, Streams: [3]guest.Stream{guest.Pipe, guest.Pipe, guest.Merged}, Timeout: timeout})
	if err != nil {
		return "", failed, err
	}
	defer p.Pipes[1].Close()
	go func() {
		_, _ = io.Copy(p.Pipes[0], bytes.NewReader(input)) // a tool need not read it
		p.Pipes[0].Close()
	}()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	read := make(chan []byte, 1)
	go func() {
		all, _ := io.ReadAll(io.LimitReader(p.Pipes[1], maxOutput+1)) // the exit says what went wrong
		if read <- all; len(all) > maxOutput {
			stop(nil)
		}
	}()
	exit, err := p.Wait(ctx)
	run.Close() // ends whatever it left holding the pipe
	switch output = string(<-read); {
	case len(output) > maxOutput: // cut anywhere, it could hold part of a secret
		return "", failed, errors.New("the tool printed over 1 MiB, and was stopped")
	case err != nil:
		return output, failed, err
	case exit.TimedOut:
		err = fmt.Errorf("the tool was stopped after %s", timeout)
	case exit.Limit != "":
		err = errors.New(run.Explain(exit, ""))
	case exit.Status() != 0:
		err = fmt.Errorf("exit status %d", exit.Status())
	}
	return output, exit.Status(), err
}
