package hostctl

import (
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestNothingThatAWorkspacePlantsRunsOnTheHost(t *testing.T) {
	t.Parallel()
	m, name := withClone(t, "")
	made := m.status(name)
	// The folder exists only on the host, so a planted command leaves a mark only if it runs there.
	marks := t.TempDir()
	secret := m.repository("secret", map[string]string{"key": "the host's secret\n"})
	m.git(m.dir, "config", "filter.own.smudge", "touch "+marks+"/own-filter; cat")
	m.ok("exec", name, "--env=MARKS="+marks, "--env=SECRET="+secret, "--", "sh", "-ec", `
		mark() { echo "touch $MARKS/$1 2>/dev/null"; }
		git init -q inner; git -C inner commit -q --allow-empty -m Inner; git -C inner config core.fsmonitor "$(mark inner) #"
		mkdir -p .git/hooks
		for hook in post-index-change reference-transaction post-checkout pre-auto-gc; do
			printf '#!/bin/sh\n%s\ntrue\n' "$(mark hook)" >.git/hooks/$hook; chmod +x .git/hooks/$hook
		done
		git config core.fsmonitor "$(mark fsmonitor) #"
		git config core.pager "$(mark pager); cat"
		git config filter.planted.clean "$(mark filter); cat"
		git config diff.planted.textconv "$(mark textconv); cat"
		printf 'a filter=planted diff=planted\nb filter=own -diff\n' >.gitattributes
		echo "$SECRET/.git/objects" >.git/objects/info/alternates
		ln -s "$SECRET/key" key; ln -s "$SECRET" folder
		echo changed >>a; echo visible >>b`)

	for _, state := range []string{"start", "stop"} {
		m.ok(state, name)
		shown := m.with("PAGER=cat").screenOf("diff") + m.ok("diff") + m.ok("diff", "--stat") + m.ok("status") + m.ok("list") + m.ok("logs") +
			m.ok("take") + m.ok("take", "--apply") + m.run("delete").Stderr + m.shell("git log -p --all")
		rig.Contains(t, shown, "+changed", "+visible", "link that leaves the project")
		equal(t, "the secret was read", strings.Contains(shown, "the host's secret"), false)
		equal(t, "what ran after "+state, m.shell("ls "+marks), "")
	}
	m.fails(refused, "must not open it", "up", made.Folder, "--branch=again")

	// As a control, git on the host is let into the clone, and runs them all.
	m.runOnTerminal("", m.in(made.Folder).program("sh", "-c", "unset GIT_PAGER; git --paginate diff; git add a inner; git status"))
	m.shell("rm b; git checkout b")
	equal(t, "what the control ran", m.shell("echo $(ls "+marks+")"), "filter fsmonitor hook inner own-filter pager textconv")
}

func TestMalformedObjectsAreRefused(t *testing.T) {
	t.Parallel()
	m, name := withClone(t, "")
	m.sh(name, `set -e; config=$(printf '100644 blob %s\tconfig\n' "$(git rev-parse HEAD:a)" | git mktree)
		bad=$(git commit-tree -p HEAD -m Bad "$(printf '040000 tree %s\t.GIT\n' "$config" | git mktree)")
		git update-ref HEAD "$(git commit-tree -p "$bad" -m Innocent HEAD^{tree})"`)
	before := m.shell("git count-objects -v; git for-each-ref")
	m.fails(refused, "hasDotgit", "take")
	m.fails(refused, "hasDotgit", "diff")
	equal(t, "the repository", m.shell("git count-objects -v; git for-each-ref"), before)
}

func TestOnATerminalADiffIsPagedColouredAndOnlyText(t *testing.T) {
	t.Parallel()
	m, name := withClone(t, "")
	m.sh(name, `odd=$(printf '\033]0;title\007\033[2J\302\233\342\200\256\r'); echo "x${odd}y" >"name$odd"; chmod +x name*; git add .; git commit -qm "$odd"`)
	paged := filepath.Join(t.TempDir(), "paged")
	m.with("GIT_PAGER=cat >"+paged, "NO_COLOR=").screenOf("diff")
	shown := read(t, paged)
	if !strings.HasPrefix(shown, "Read these first") {
		t.Errorf("the pager got %q", shown)
	}
	rig.Contains(t, shown, "\x1b[32m+x"+`\x1b]0;title\a\x1b[2J\u009b\u202e\ry`+"\x1b[m")

	plain := m.with("GIT_PAGER=cat", "NO_COLOR=1")
	for _, shown := range []string{m.run("delete").Stderr, plain.screenOf("diff"), plain.screenOf("diff", "--stat"), plain.screenOf("take", "--apply")} {
		if shown = strings.ReplaceAll(shown, "\r\n", "\n"); strings.ContainsAny(shown, "\x1b\a\r\u009b\u202e") {
			t.Errorf("control codes reached the terminal: %q", shown)
		}
	}
}
