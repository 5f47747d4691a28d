package clients_test

import (
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestRunHasAnAllowlistAndListsWhatItDenied(t *testing.T) {
	t.Parallel()
	u := newUser(t, claudeCLI)
	u.sh("git remote add origin https://git.example.com/team/app.git && echo '{}' >package.json")
	script := []scripted{u.shell("curl -s https://upload.example.com"), u.shell("git push origin HEAD"), u.shell("echo $API_TOKEN at $API_TOKEN_URL")}
	flags := []string{"--allow-packages", "--allow=docs.example.com", "--credential=API_TOKEN=https://api.example.com", "-p", mainPrompt}
	run := u.withModel(script, u.hostctlRun([]string{"--name", u.name}, flags)...)
	run.Env = append(run.Environ(), "API_TOKEN=stays-outside")
	first := rig.Run(t, run)
	allow := "hostctl net allow upload.example.com " + u.name
	rig.Contains(t, strings.Join(strings.Fields(first.Stderr), " "),
		"npm is not on the allowlist: the image has no npm", "allow docs.example.com", "allow apt", "allow origin https://git.example.com/team/app.git",
		"Denied upload.example.com:443 (1): "+allow, "hostctl up "+u.name+" --allow-push")
	rig.Contains(t, u.sent(), "is cut, except for", allow, "added-by-hostctl at http://127.0.0.1:3129/credential/API_TOKEN")

	// An earlier run's denials are not counted again.
	second := rig.Run(t, u.withModel(script[:1], u.nextRun("--json", "-p", mainPrompt)...))
	if s := rig.JSON[struct{ Denied []struct{ Count int } }](t, second.Stdout); len(s.Denied) != 1 || s.Denied[0].Count != 1 {
		t.Errorf("want one denial: %s", second)
	}
	rig.Contains(t, rig.Run(t, u.withModel(nil, u.nextRun("--network=bridge", "-p", mainPrompt)...)).Stderr, "cannot be taken off")

	u.sh("hostctl delete --force " + u.name)
	open := rig.Run(t, u.withModel(nil, u.hostctlRun([]string{"--name", u.name}, []string{"--network=bridge", "-p", mainPrompt})...))
	rig.Contains(t, open.Stderr, "has no allowlist, so its commands can send the project anywhere")
}
