package git_test

import (
	"fmt"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestNoArgumentBecomesAnOptionATransportOrAnOutsidePath(t *testing.T) {
	f := newFixture(t)
	f.sh("git clone -q repo mine; ln -s ../repo mine/link")
	s := f.agent("mine", "--shell")
	out := f.path("out")
	for tool, calls := range map[string][]rig.Args{
		"git_diff":            {{"ref": "--output=" + out}, {"ref1": "HEAD", "ref2": "-O" + out}, {"ref": "HEAD..--output=" + out}, {"ref": "HEAD:a.txt"}, {"paths": "../repo/a.txt"}},
		"git_log":             {{"args": "--output=" + out}, {"args": "-p --output " + out}, {"args": "--outp=" + out}, {"args": "-L1,2:a.txt"}, {"args": "--ext-diff"}, {"args": "-- ../repo"}, {"args": "'open"}},
		"git_add":             {{"files": "../repo/a.txt"}, {"files": "link/a.txt"}, {"files": "a.txt", "cwd": "link"}},
		"git_status":          {{"cwd": ".."}},
		"git_checkout_branch": {{"branch": "--orphan"}, {"branch": "-"}, {"branch": "a b"}},
		"git_pull":            {{"remote": "--upload-pack=touch " + out}, {"branch": "--all"}, {"branch": "+main:other"}, {"remote": f.path("repo")}, {"remote": "link"}},
		"git_push":            {{"remote": "--mirror"}, {"remote": "ext::touch " + out}, {"remote": "../repo"}, {"remote": "link"}},
		"git_clone": {
			{"url": "--upload-pack=touch " + out}, {"url": "ext::touch " + out}, {"url": "fd::3"}, {"url": "ssh://-oProxyCommand=x/r"}, {"url": "custom://127.0.0.1/r"},
			{"url": "../repo"}, {"url": "link"}, {"url": "file://" + f.path("repo")}, {"url": ".", "directory": "../out"},
			{"url": ".", "directory": "link/x"}, {"url": ".", "directory": ".git/x"}, {"url": ".", "directory": ".vscode"},
		},
	} {
		for _, args := range calls {
			// Refused before git ran, and not merely by it.
			lacks(t, s.Refused(t, tool, args), "GIT_FAILED", "INTERNAL")
		}
	}
	// An option's value stays a value, and a file's name a name.
	s.OK(t, "git_log", rig.Args{"args": "--grep --output=" + out})
	f.sh("cd mine; touch ./--all ':(top)'")
	s.OK(t, "git_add", rig.Args{"files": []string{"--all", ":(top)"}})
	f.equal("ls; git -C mine diff --cached --name-only", "mine\nrepo\n--all\n:(top)")
}

func TestHiddenFilesAreNeitherShownNorStaged(t *testing.T) {
	f := newFixture(t)
	f.sh(`cd repo; echo OLD=secret >.env; seq -f 'secret %g' 50 >'sub/.env.my prod'; echo KEY= >.env.example; git add .; git commit -qm settings
		git mv 'sub/.env.my prod' sub/.env.live; echo more >>a.txt; git commit -qam moved
		echo NEW=secret >.env; echo visible >a.txt; echo secret >.env.local`)
	s := f.agent("repo")
	for tool, calls := range map[string][]rig.Args{
		"git_status": {{}},
		"git_diff":   {{}, {"ref": "HEAD~2"}, {"ref": "HEAD~2...HEAD"}, {"paths": "*"}},
		"git_log":    {{"args": "-p"}, {"args": "-p -1 --graph"}, {"args": "--stat --all"}, {"args": "--name-status -M"}, {"args": "-p --reverse"}},
	} {
		for _, args := range calls {
			reply := s.OK(t, tool, args)
			rig.Contains(t, reply.String(), "a.txt", "Hidden files left out")
			lacks(t, reply, "secret", ".env.l", "prod")
		}
	}
	rig.Contains(t, s.OK(t, "git_log", rig.Args{"args": "-p"}).Text, "+KEY=")
	for _, guess := range []string{"-S OLD=sec", "-G^OLD=sec", "-G^OLD=wrong"} {
		if reply := s.OK(t, "git_log", rig.Args{"args": guess}); reply.Text != "No commits match." || len(reply.Notices) > 0 {
			t.Errorf("%s: %s", guess, reply)
		}
	}
	s.Refused(t, "git_diff", rig.Args{"paths": ".env"}, "HIDDEN")
	s.Refused(t, "git_add", rig.Args{"files": ".env.local"}, "HIDDEN")
	lacks(t, s.Refused(t, "git_diff", rig.Args{"ref1": f.sh("git -C repo rev-parse HEAD:.env"), "ref2": f.sh("git -C repo rev-parse HEAD:a.txt")}), "secret")

	s.OK(t, "git_commit", rig.Args{"message": "all", "all": true})
	s.OK(t, "git_add", rig.Args{"files": "."})
	f.equal("git -C repo status --porcelain --branch", "## main\n M .env\n?? .env.local")

	f.sh("cd repo; git mv sub/.env.live sub/shown; git commit -qm shown")
	s.Refused(t, "git_log", rig.Args{"args": "-p --follow -- sub/shown"}, "HIDDEN")
}

func TestARepositoryAboveTheRootShowsAndChangesNothingOutside(t *testing.T) {
	f := newFixture(t)
	f.sh(`cd repo; git remote add origin .; git branch other; echo outside >a.txt; git commit -qam 'only above'
		echo outside again >a.txt; echo outside >above.txt; git add above.txt; echo inside >sub/b.txt`)
	s := f.agent("repo/sub")
	for tool, args := range map[string]rig.Args{"git_status": {}, "git_diff": {"ref": "HEAD~1"}, "git_log": {"args": "-p --all"}} {
		reply := s.OK(t, tool, args)
		rig.Contains(t, reply.Text, "b.txt")
		lacks(t, reply, "outside", "above", "a.txt", "sub/")
	}
	s.Refused(t, "git_pull", rig.Args{"branch": "other"}, "outside the roots")
	s.Refused(t, "git_checkout_branch", rig.Args{"branch": "other", "create": false}, "outside the roots")
	s.Refused(t, "git_commit", rig.Args{"message": "m", "all": true}, "outside the roots")
	s.OK(t, "git_commit", rig.Args{"message": "m", "files": "."})

	f.sh("cd repo; git reset -q above.txt; echo again >sub/b.txt")
	s.OK(t, "git_commit", rig.Args{"message": "m", "all": true})
	lacks(t, s.Refused(t, "git_commit", rig.Args{"message": "m", "all": true}), "above", "a.txt")
	f.equal("git -C repo status --porcelain --branch", "## main\n M a.txt\n?? above.txt")
}

// traps sets up the repository mine, whose config, submodule and local remote
// name programs that each leave a file in ran/.
const traps = `mkdir ran; ran=$PWD/ran
	git clone -q --bare repo origin.git; git clone -q origin.git mine
	(cd repo; seq 9 >merged; git add .; git commit -qm base; git push -q ../origin.git main)
	cd mine; git pull -q; git submodule add -q ../repo inner; git commit -qm inner
	(cd ../repo; sed -i 1s/1/theirs/ merged; git commit -qam theirs; git push -q ../origin.git main)
	trap_in() { printf '#!/bin/sh\ntouch %s\n%s\n' "$ran/$2" "$3" >"$1"; chmod +x "$1"; }
	named() { trap_in "$ran/../$2" "$2" "$3"; git config "$1" "$ran/../$2"; }
	mkdir -p .git/hooks .git/info ../origin.git/hooks .git/modules/inner/info
	for hook in pre-commit post-commit post-checkout pre-push pre-rebase post-index-change reference-transaction; do trap_in .git/hooks/$hook $hook; done
	trap_in ../origin.git/hooks/pre-receive remote-hook
	echo '* filter=f diff=d merge=m' >.git/info/attributes
	named core.fsmonitor fsmonitor 'exit 1'; named filter.f.clean clean cat; named filter.f.smudge smudge cat
	named diff.d.textconv textconv 'cat "$1"'; named merge.m.driver merge
	git config include.path more; trap_in ../included included 'exit 1'; printf '[gpg]\nprogram=%s\n' "$ran/../included" >.git/more
	(cd inner; named filter.g.clean submodule-filter cat; echo '* filter=g' >../.git/modules/inner/info/attributes; echo eno >a.txt)
	echo eno >a.txt; sed -i 9s/9/mine/ merged`

func TestProgramsThatTheRepositoryNamesRunOnlyWithTheShell(t *testing.T) {
	read := func(t *testing.T, s *rig.Session) {
		s.OK(t, "git_status", nil)
		rig.Contains(t, s.OK(t, "git_diff", nil).Text, "+eno")
		s.OK(t, "git_log", rig.Args{"args": "-p"})
	}
	change := func(t *testing.T, s *rig.Session) {
		s.OK(t, "git_add", rig.Args{"files": "."})
		s.OK(t, "git_commit", rig.Args{"message": "m", "all": true})
		s.OK(t, "git_checkout_branch", rig.Args{"branch": "topic"})
		s.OK(t, "git_push", nil)
		s.Call(t, "git_pull", rig.Args{"branch": "main"}) // needs the merge driver
	}

	t.Run("shell on", func(t *testing.T) {
		f := newFixture(t)
		f.sh(traps)
		s := f.agent("mine", "--shell")
		read(t, s)
		change(t, s)
		f.sh("git -C mine config commit.gpgSign true; echo signed >mine/a.txt")
		s.Refused(t, "git_commit", rig.Args{"message": "m", "all": true})
		// This shows that each trap works.
		f.equal("echo $(ls ran)", "clean fsmonitor included merge post-checkout post-commit post-index-change pre-commit pre-push pre-rebase "+
			"reference-transaction remote-hook smudge submodule-filter textconv")
	})
	t.Run("shell off", func(t *testing.T) {
		f := newFixture(t)
		f.sh(traps)
		s := f.agent("mine")
		read(t, s)
		change(t, s)
		f.sh("git -C mine config commit.gpgSign true; echo signed >mine/a.txt")
		rig.Contains(t, s.Refused(t, "git_commit", rig.Args{"message": "m", "all": true}).String(), "gpg.program", "hooks did not run: pre-commit")
		f.equal("ls ran", "")
	})
	t.Run("plan mode", func(t *testing.T) {
		f := newFixture(t)
		f.sh(traps)
		read(t, f.agent("mine", "--shell", "--mode=mcpPlan"))
		f.equal("ls ran", "")
	})
}

func TestARepositoryCannotNameATransportProgramWithTheShellOff(t *testing.T) {
	for name, setting := range map[string]string{
		"credential helper": `credential.helper "!$trap"`,
		"helper for a URL":  `credential.$(git remote get-url origin).helper "!$trap"`,
		"ssh command":       `core.sshCommand "$trap"; git remote set-url origin ssh://127.0.0.1:1/r`,
		"proxy":             `core.gitProxy "$trap"; git remote set-url origin git://127.0.0.1:1/r`,
		"upload-pack":       `remote.origin.uploadpack "$trap"; git remote set-url origin ../origin.git`,
		"ext transport":     `protocol.ext.allow always; git remote set-url origin "ext::$trap"`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.remote()
			f.sh(`trap=$PWD/trap; printf '#!/bin/sh\ntouch %s\n' "$PWD/ran" >trap; chmod +x trap; cd repo; git config ` + setting)
			f.agent("repo").Refused(t, "git_pull", rig.Args{"branch": "main"})
			if f.exists("ran") {
				t.Error("it ran with the shell off")
			}
			f.agent("repo", "--shell").Refused(t, "git_pull", rig.Args{"branch": "main"})
			if !f.exists("ran") {
				t.Error("it did not run with the shell on, so this test shows nothing")
			}
		})
	}
}

func TestTheUsersOwnSettingsStillApplyAndARequiredFilterIsNotSkipped(t *testing.T) {
	f := newFixture(t)
	f.remote()
	f.sh("git config --global credential.helper " + helper + `; git config --global filter.up.clean 'tr a-z A-Z'
		cd repo; echo quiet >a.txt; echo plain >sub/b.txt`)
	s := f.agent("repo")
	s.OK(t, "git_status", nil) // a verdict on the config must not outlast a change to it
	f.sh(`cd repo; git config credential.helper '!touch ran'; git config filter.up.clean 'touch ran'
		git config filter.crypt.clean 'touch ran'; git config filter.crypt.required true
		printf 'a.txt filter=up\nb.txt filter=crypt\n' >.gitattributes`)

	s.OK(t, "git_add", rig.Args{"files": "a.txt"})
	s.OK(t, "git_push", nil)
	rig.Contains(t, s.OK(t, "git_diff", nil).Text, "+plain")
	rig.Contains(t, s.Refused(t, "git_add", rig.Args{"files": "sub"}).String(), "filter.crypt.clean")
	f.equal("cd repo; git show :a.txt :sub/b.txt; ls", "QUIET\ntwo\na.txt\nsub")
}

func TestAFolderThatLooksLikeABareRepositoryIsNotOne(t *testing.T) {
	f := newFixture(t)
	f.sh(`git clone -q --bare repo fake; git -C fake config core.bare false; git -C fake config core.worktree .
		git -C fake config core.fsmonitor "touch $PWD/ran"; cp -r fake repo/sub/fake`)
	s := f.agent(".", "--shell")
	s.Refused(t, "git_status", rig.Args{"cwd": "fake"}, "NOT_A_REPOSITORY")
	rig.Contains(t, s.OK(t, "git_status", rig.Args{"cwd": "repo/sub/fake"}).Text, "?? sub/fake/")
	f.agent("repo/sub/fake", "--shell").Refused(t, "git_status", nil, "NOT_A_REPOSITORY")
	if f.exists("ran") {
		t.Error("its config was obeyed")
	}
}

func TestAWorkTreeSettingCannotPointOutside(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir outside; echo private >outside/a.txt; git -C repo config core.worktree $PWD/outside")
	if reply := f.agent("repo").OK(t, "git_diff", nil); !strings.Contains(reply.Text, "No unstaged changes") {
		t.Error(reply)
	}
}

func TestAChangedConfigIsWarnedOfWhereverGitKeepsIt(t *testing.T) {
	f := newFixture(t)
	f.sh("git -C repo worktree add -q ../linked; git init -q super; git -C super submodule add -q ../repo inner")
	for i, in := range []struct{ root, cwd string }{{"repo", "."}, {"repo/sub", "."}, {"linked", "."}, {"super/inner", "."}, {"super", "inner"}} {
		s := f.agent(in.root, "--shell")
		lacks(t, s.OK(t, "shell_exec", rig.Args{"command": "git commit -q --allow-empty -m m", "cwd": in.cwd, "timeout": 60_000}), "Protected")
		reply := s.OK(t, "shell_exec", rig.Args{"command": fmt.Sprint("git config core.pager cat", i), "cwd": in.cwd, "timeout": 60_000})
		if strings.Count(reply.String(), "Protected") != 1 {
			t.Errorf("in %s: %s", in, reply)
		}
	}
}
