package devcontainer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"bulkhead/hostctl/internal/trust"
)

// audit collects the settings of one configuration that affect the host.
type audit struct {
	ctx      context.Context
	config   *Config
	findings []trust.Finding
	// uninspected are features whose own settings we have not read.
	uninspected []string
}

// Risks returns the settings that run code on the host or give the container access to it.
// With the reference CLI, that includes the settings of published features and of the image.
// If cli is nil, those cannot be read, so each published feature counts as a risk.
func (c *Config) Risks(ctx context.Context, cli *CLI) ([]trust.Finding, error) {
	a := &audit{ctx: ctx, config: c}
	a.settings(c.root)
	// A file that uses host variables is not given to the CLI yet. The CLI could send their values
	// to any registry that the file names, before the user has agreed.
	if a.hostVariables(c.root) || cli == nil {
		for _, reference := range a.uninspected {
			a.report("features", quote(reference)+" (its own settings were not inspected)")
		}
		return a.findings, ctx.Err()
	}
	merged, err := cli.mergedAsWritten(ctx, c)
	if err != nil {
		return nil, err
	}
	a.privileges(merged)
	a.hostVariables(merged)
	return a.findings, nil
}

func (a *audit) report(setting, value string) {
	if finding := (trust.Finding{Setting: setting, Value: value}); !slices.Contains(a.findings, finding) {
		a.findings = append(a.findings, finding)
	}
}

// foldCase normalises a name for comparison. DevPod's parser ignores case, so it reads
// "Privileged" as "privileged".
func foldCase(name string) string { return strings.ToLower(strings.ToUpper(name)) }

func isOff(value hujson.Value) bool {
	return slices.Contains([]string{"false", "null", `""`, "[]", "{}"}, compact(value))
}

func (a *audit) settings(root hujson.Value) {
	a.privileges(root)
	for name, value := range members(root) {
		switch folded := foldCase(name); {
		case folded == "dockercomposefile":
			a.report(name, compact(value)+" (can mount host folders and grant privileges; contents "+a.composeDigest(value)+")")
		case isOff(value):
		case folded == "initializecommand":
			a.report(name, compact(value)+a.scriptDigests(value))
		case folded == "workspacemount" && ownFolder.MatchString(textOf(value)):
		case folded == "workspacemount", folded == "appport", folded == "containerid":
			a.report(name, compact(value))
		case folded == "runargs" && !onlyLimits(value):
			a.report(name, compact(value))
		case folded == "build":
			a.build(value)
		case folded == "features":
			a.features(value)
		}
	}
	a.build(root) // The older format has dockerFile and context at the top level.
}

// privileges reports privileges and mounts, which a feature or an image can also set.
func (a *audit) privileges(source hujson.Value) {
	for name, value := range members(source) {
		if isOff(value) {
			continue
		}
		switch foldCase(name) {
		case "privileged", "capadd", "securityopt":
			for _, item := range items(value) {
				a.report(name, compact(item))
			}
		case "mounts":
			for _, item := range items(value) {
				if mount := mountText(item); !ownVolume.MatchString(mount) {
					a.report(name, quote(mount))
				}
			}
		}
	}
}

// mountText gives a mount in one spelling, whether it is a string or an object.
func mountText(mount hujson.Value) string {
	var fields []string
	if text := textOf(mount); text != "" {
		fields = strings.Split(text, ",")
	}
	for name, value := range members(mount) {
		fields = append(fields, name+"="+strings.Trim(compact(value), `"`))
	}
	slices.Sort(fields)
	return strings.Join(fields, ",")
}

var (
	// A volume named after the container's id belongs to that container alone.
	ownVolume = regexp.MustCompile(`^source=[\w.-]*\$\{devcontainerId\}[\w.-]*,target=[\w./-]+,type=volume$`)
	ownFolder = regexp.MustCompile(`^((source=\$\{localWorkspaceFolder\}|target=([\w./-]|\$\{localWorkspaceFolderBasename\})+|type=bind|consistency=\w+)(,|$))+$`)
	limitFlag = regexp.MustCompile(`^((--memory|--memory-swap|-m|--cpus|--pids-limit|--shm-size|--hostname)[= ]\w[\w.-]* |--init |--network[= ]none |--pull[= ]never |--cap-drop[= ]\w+ )*$`)
	hostValue = regexp.MustCompile(`\$\{(?i:localEnv|env):[^}]*\}`)
)

// onlyLimits reports whether runArgs do nothing but restrict the container.
func onlyLimits(args hujson.Value) bool {
	var line strings.Builder
	for _, item := range items(args) {
		if strings.Contains(textOf(item), " ") {
			return false
		}
		line.WriteString(textOf(item) + " ")
	}
	return limitFlag.MatchString(line.String())
}

// build reports build settings that can read files outside the project.
func (a *audit) build(build hujson.Value) {
	for name, value := range members(build) {
		switch folded := foldCase(name); {
		case folded == "options" && !isOff(value):
			a.report("build.options", compact(value))
		case (folded == "context" || folded == "dockerfile") && !a.config.contains(textOf(value)):
			a.report("build."+name, compact(value)+" (outside the project)")
		}
	}
}

// contains reports whether a path that the file names is certain to be in the project.
func (c *Config) contains(path string) bool {
	resolved, err := filepath.EvalSymlinks(c.resolve(path))
	if err != nil {
		resolved = c.resolve(path)
	}
	relative, err := filepath.Rel(c.Folder, resolved)
	return err == nil && filepath.IsLocal(relative) && !strings.Contains(relative, "${")
}

func (a *audit) features(features hujson.Value) {
	for reference := range members(features) {
		if !isLocal(reference) {
			a.uninspected = append(a.uninspected, reference)
			continue
		}
		feature, err := Load(a.config.Folder, filepath.Join(a.config.resolve(reference), "devcontainer-feature.json"))
		if err != nil || !a.config.contains(reference) {
			a.report("features", quote(reference)+" (not a feature inside the project)")
			continue
		}
		a.privileges(feature.root)
		a.hostVariables(feature.root)
		for name, needs := range members(feature.root) {
			for needed := range members(needs) {
				if foldCase(name) == "dependson" {
					a.uninspected = append(a.uninspected, needed)
				}
			}
		}
	}
}

// hostVariables reports each host variable that the file uses, since those often hold secrets.
// It returns whether there were any.
func (a *audit) hostVariables(root hujson.Value) (found bool) {
	for value := range root.All() {
		for _, reference := range hostValue.FindAllString(textOf(*value), -1) {
			a.report("host variable", quote(reference))
			found = true
		}
	}
	return found
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content))[:32] }

var commandWord = regexp.MustCompile(`[^\s"';&|<>()]+`)

// scriptDigests returns a hash of each project file that a command names, so that a change to
// a script needs new trust.
func (a *audit) scriptDigests(command hujson.Value) string {
	var digests strings.Builder
	for value := range command.All() {
		for _, word := range commandWord.FindAllString(textOf(*value), -1) {
			name := strings.TrimPrefix(word, "${localWorkspaceFolder}/")
			if content, err := readSmallFile(filepath.Join(a.config.Folder, name)); err == nil {
				fmt.Fprintf(&digests, " (%q is %s)", name, digest(content))
			}
		}
	}
	return digests.String()
}

// composeDigest hashes the Compose files and their resolved form, since they can include other
// files and read variables.
func (a *audit) composeDigest(value hujson.Value) string {
	files := a.config.composeFilesIn(value)
	contents := resolveCompose(a.ctx, a.config.Folder, files)
	if len(files) == 0 {
		// These are the files that the CLI uses by default. Compose alone would prefer compose.yaml.
		files = []string{filepath.Join(a.config.Folder, "docker-compose.yml"), filepath.Join(a.config.Folder, "docker-compose.override.yml")}
	}
	for _, file := range files {
		content, _ := readSmallFile(file) // A missing file fails the build, with a better message.
		contents = fmt.Appendf(contents, "\n%d\n%s", len(content), content)
	}
	return digest(contents)
}
