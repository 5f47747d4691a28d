package commands_test

import (
	"testing"

	"bulkhead/test/rig"
)

// addWheel adds the files of a Python package whose program prints "from NAME".
func addWheel(files map[string]string, name string) {
	info := name + "/" + name + "-1.0.dist-info/"
	files[name+"/"+name+".py"] = "def main() -> None:\n    print('from " + name + "')\n"
	files[info+"METADATA"] = "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\n"
	files[info+"WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
	files[info+"entry_points.txt"] = "[console_scripts]\n" + name + " = " + name + ":main\n"
	files[info+"RECORD"] = ""
}

func TestAToolInstalledIntoAnEmptyHomeIsFoundByTheNextCommand(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"npmtool/package.json":  `{"name": "npmtool", "version": "1.0.0", "bin": "main.js"}`,
		"npmtool/main.js":       "#!/usr/bin/env node\nconsole.log('from npmtool')\n",
		"gotool/go.mod":         "module gotool\n",
		"gotool/main.go":        "package main\nfunc main() { println(\"from gotool\") }\n",
		"cargotool/Cargo.toml":  "[package]\nname = \"cargotool\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"cargotool/src/main.rs": `fn main() { println!("from cargotool") }`,
	}
	addWheel(files, "piptool")
	addWheel(files, "pipxtool")
	rig.Apt(t, "python3-pip", "/usr/bin/pip")
	c := unprivileged(t, rig.Spec{
		Image: rig.Compilers(t, "go", "npm", "cargo", "gcc", "python3", "pipx"), Memory: "2g", Workspace: rig.Tree(t, files),
		Flags: []string{"--volume", compiledLibrary(t) + ":/seed:ro", "--env=PIP_NO_INDEX=1", "--env=PIP_FIND_LINKS=/usr/share/python-wheels"},
	})
	c.Sh(t, "find ~ -mindepth 1 -delete")
	s := c.Stdio(t, "--shell", "--sandbox", "require")
	for tool, install := range map[string]string{
		"npmtool": "npm pack --offline && npm install -g --offline --no-audit ./*.tgz",
		// Debian's own rule against pip has nothing to do with the sandbox.
		"piptool":   "python3 -m zipfile -c piptool-1.0-py3-none-any.whl * && pip install --user --break-system-packages ./*.whl",
		"pipxtool":  "python3 -m zipfile -c pipxtool-1.0-py3-none-any.whl * && pipx install ./*.whl",
		"gotool":    "cp -r /seed ~/.cache/go-build && go install .",
		"cargotool": "cargo install --offline --path .",
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			rig.Contains(t, shell(t, s, "(cd "+tool+" && "+install+")"), "[exit 0")
			prints(t, s, tool, "from "+tool+"\n")
		})
	}
	t.Run("the rest of the home stays closed", func(t *testing.T) {
		for _, file := range []string{"~/.profile", "~/.local/f", "~/.local/share/f", "~/.local/state/f"} {
			rig.Contains(t, shell(t, s, "touch "+file), "Permission denied")
		}
	})
}

func TestOnlyTheShellToolMayWriteToTheUsersOwnPrograms(t *testing.T) {
	t.Parallel()
	c := unprivileged(t, rig.Spec{Image: rig.Debian(t)})
	c.Sh(t, "mkdir -p ~/.local/bin")
	s := c.Stdio(t, "--shell", "--sandbox", "require")
	const write = "touch ~/.local/bin/tool"
	rig.Contains(t, shell(t, s, write), "[exit 0]")
	rig.Contains(t, s.OK(t, "shell_exec", rig.Args{"command": write + "2", "timeout": 60000}).Text, "The sandbox denies writing")
}
