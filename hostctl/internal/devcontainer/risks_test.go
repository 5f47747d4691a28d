package devcontainer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func risksOf(t *testing.T, folder string) string {
	t.Helper()
	config, err := Load(folder, filepath.Join(folder, ".devcontainer/devcontainer.json"))
	if err != nil {
		t.Fatal(err)
	}
	findings, err := config.Risks(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Trim(fmt.Sprint(findings), "[]")
}

func project(t *testing.T, members string) string {
	return tree(t, map[string]string{
		".devcontainer/devcontainer.json":                "{" + members + "}",
		".devcontainer/tame/devcontainer-feature.json":   `{"init": true, "mounts": [{"type": "volume", "source": "x-${devcontainerId}", "target": "/x"}]}`,
		".devcontainer/greedy/devcontainer-feature.json": `{"privileged": true, "dependsOn": {"registry.example.test/more": {}}}`,
	})
}

func TestAFileThatKeepsToItsContainerNeedsNoTrust(t *testing.T) {
	for _, members := range []string{
		`"image": "x", "postCreateCommand": "make", "forwardPorts": [80], "containerEnv": {"A": "${containerEnv:PATH}"}`,
		`"privileged": false, "mounts": [], "capAdd": [], "initializeCommand": ""`,
		`"runArgs": ["--memory=4g", "--cpus", "2", "--init", "--network", "none", "--cap-drop=ALL"]`,
		`"build": {"dockerfile": "Dockerfile", "context": ".."}`,
		`"workspaceMount": "source=${localWorkspaceFolder},target=/src/${localWorkspaceFolderBasename},type=bind,consistency=cached"`,
		`"mounts": ["source=cache-${devcontainerId},target=/cache,type=volume"]`,
		`"features": {"./tame": {}}`,
		`/* "privileged": true */`,
	} {
		if risks := risksOf(t, project(t, members)); risks != "" {
			t.Errorf("%s: %s", members, risks)
		}
	}
}

func TestEverySettingThatReachesTheHostIsFound(t *testing.T) {
	for members, want := range map[string]string{
		`"initializeCommand": ["make"]`:                                                             "make",
		`"InitializeCommand": "make"`:                                                               "make",
		`"initializ\u0065Command": "make"`:                                                          "make",
		`"privileged": true, "privileged": false`:                                                   "privileged",
		`"mountſ": ["source=/,target=/h,type=bind"]`:                                                "source=/",
		`"capAdd": ["SYS_ADMIN"]`:                                                                   "SYS_ADMIN",
		`"securityOpt": ["seccomp=unconfined"]`:                                                     "unconfined",
		`"mounts": ["source=shared,target=/x,type=volume"]`:                                         "shared",
		`"mounts": ["source=x-${devcontainerId},target=/x,type=volume,volume-opt=device=/"]`:        "volume-opt",
		`"mounts": [{"source": "x-${devcontainerId}", "target": "/x,type=bind", "type": "volume"}]`: "type=bind",
		`"workspaceMount": "source=${localWorkspaceFolder}/..,target=/w,type=bind"`:                 "workspaceMount",
		`"runArgs": ["--memory=1g", "-v", "/:/h"]`:                                                  "/:/h",
		`"runArgs": ["--network=host"]`:                                                             "host",
		`"runArgs": ["--hostname", "--privileged"]`:                                                 "privileged",
		`"appPort": ["0.0.0.0:80:80"]`:                                                              "appPort",
		`"containerID": "other"`:                                                                    "containerID",
		`"build": {"context": "../.."}`:                                                             "outside the project",
		`"context": "/", "dockerFile": "Dockerfile"`:                                                "outside the project",
		`"build": {"options": ["--ssh=default"]}`:                                                   "--ssh",
		`"remoteEnv": {"KEY": "${localEnv:CLOUD_KEY}"}`:                                             "CLOUD_KEY",
		`"dockerComposeFile": []`:                                                                   "dockerComposeFile",
		`"features": {"./greedy": {}}`:                                                              "privileged",
		`"features": {"./greedy/": {}}`:                                                             "registry.example.test/more",
		`"features": {"./absent": {}}`:                                                              "./absent",
		`"features": {"registry.example.test/node": {}}`:                                            "not inspected",
	} {
		if risks := risksOf(t, project(t, members)); !strings.Contains(risks, want) {
			t.Errorf("%s: found %q, want %q", members, risks, want)
		}
	}
}

func TestABuildContextIsJudgedByWhereItsLinkLeads(t *testing.T) {
	folder := project(t, `"build": {"context": "link"}`)
	if err := os.Symlink(t.TempDir(), filepath.Join(folder, ".devcontainer", "link")); err != nil {
		t.Fatal(err)
	}
	if risks := risksOf(t, folder); !strings.Contains(risks, "outside the project") {
		t.Errorf("found %q", risks)
	}
}

func TestFindingsChangeWithTheFilesThatTheyName(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for members, file := range map[string]string{
		`"initializeCommand": "bash ${localWorkspaceFolder}/.devcontainer/named && true"`: "named",
		`"dockerComposeFile": ["a.yaml", "b.yaml"]`:                                       "b.yaml",
		`"dockerComposeFile": []`:                                                         "../docker-compose.yml",
	} {
		folder := project(t, members)
		var seen []string
		for _, content := range []string{"one", "one", "two"} {
			if err := os.WriteFile(filepath.Join(folder, ".devcontainer", file), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
			seen = append(seen, risksOf(t, folder))
		}
		if len(slices.Compact(seen)) != 2 {
			t.Errorf("%s: %q", members, seen)
		}
	}
}
