package devcontainer

import (
	"slices"
	"testing"
)

func TestTheLastRemoteUserWinsAndMayComeFromTheHost(t *testing.T) {
	for label, want := range map[string]string{
		`{"remoteUser": "alone"}`:                                    "alone",
		`[{"remoteUser": "a"}, {"remoteUser": "b"}, {}]`:             "b",
		`[{"remoteUser": "a"}, {"remoteUser": "${localEnv:USER}"}]`:  "me",
		`[{"remoteUser": "a"}, {"remoteUser": "${localEnv:UNSET}"}]`: "a",
		`[{"remoteUser": "${localEnv:UNSET:usual}"}]`:                "usual",
		`not JSON`: "",
	} {
		if got := ReadMetadata(label, Scope{HostEnv: []string{"USER=me"}}).RemoteUser; got != want {
			t.Errorf("%s: got %q, want %q", label, got, want)
		}
	}
}

func TestRemoteEnvTakesEveryVariableButTheHosts(t *testing.T) {
	const label = `[
		{"remoteEnv": {"PATH": "${containerEnv:PATH}:${containerWorkspaceFolder}/bin", "KEY": "${localEnv:KEY}", "WITHDRAWN": "x"}},
		{"remoteEnv": {"ELSE": "${containerEnv:UNSET:usual}", "EMPTY": "", "WITHDRAWN": null}},
		{"remoteEnv": {"NAMES": "${localWorkspaceFolderBasename} ${containerWorkspaceFolderBasename}"}}]`
	got := ReadMetadata(label, Scope{Folder: "/code/app", Dir: "/src", HostEnv: []string{"KEY=secret"}, ContainerEnv: []string{"PATH=/bin"}}).RemoteEnv
	if want := []string{"ELSE=usual", "EMPTY=", "NAMES=app src", "PATH=/bin:/src/bin"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAStartHookInAnyEntryCounts(t *testing.T) {
	for label, want := range map[string]bool{`[{"postStartCommand": ["true"]}, {}]`: true, `[{"postStartCommand": null}]`: false} {
		if got := ReadMetadata(label, Scope{}).HasStartHook; got != want {
			t.Errorf("%s: got %t", label, got)
		}
	}
}

func TestTheLargestMemoryRequirementCounts(t *testing.T) {
	const label = `[{"hostRequirements": {"memory": "9gb"}}, {"hostRequirements": {"memory": "512mb", "cpus": 2}}]`
	if got := ReadMetadata(label, Scope{}).RequiredMemory; got != 9<<30 {
		t.Errorf("got %d", got)
	}
}
