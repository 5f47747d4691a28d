package rig

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Image is an image in the local engine. Each has the user dev (1000:1000).
type Image struct {
	Name string
	// Flags must be given to `docker run` with this image.
	Flags []string
}

// Debian returns an image with bash, git, curl and ps.
func Debian(t testing.TB) Image {
	t.Helper()
	return image(t, "debian", "buildpack-deps:bookworm-scm", func() string {
		if os.Geteuid() != 0 {
			return ""
		}
		return Apt(t, "debootstrap", "debootstrap")
	})
}

// BusyBox returns an image that has BusyBox alone: no bash and no git.
func BusyBox(t testing.TB) Image {
	t.Helper()
	return image(t, "busybox", "busybox:stable", func() string {
		if locate("apt-get") == "" {
			return ""
		}
		return StaticBusyBox(t)
	})
}

// image builds images/test on the stock image if the engine has it, and else on the root file system
// that images/test/KIND.sh makes. tool returns the program that the script needs, or "" if it cannot be had.
func image(t testing.TB, kind, stock string, tool func() string) Image {
	t.Helper()
	Engine(t)
	script := "images/test/" + kind + ".sh"
	name := "bulkhead-test-" + kind + ":" + digest(t, script, "images/test/Dockerfile")
	defer Lock(t, "image-"+kind)()
	if HasImage(name) {
		return Image{Name: name}
	}
	base := stock
	if !HasImage(stock) {
		program := tool()
		if program == "" {
			Lacks(t, "the image %s (docker pull %[1]s)", stock)
		}
		dir := Cached(t, "images/"+kind+"-"+digest(t, script), func(dir string) {
			Output(t, exec.Command(filepath.Join(Repository(t), script), filepath.Join(dir, "root.tar"), program))
		})
		base = Docker(t, "import", filepath.Join(dir, "root.tar"))
	}
	Build(t, "--tag", name, "--build-arg", "BASE="+base, filepath.Join(Repository(t), "images/test"))
	return Image{Name: name}
}

// Golang returns the Debian image with Go added, in which the agent builds
// with no network.
func Golang(t testing.TB) Image {
	t.Helper()
	if runtime.GOOS != "linux" {
		Lacks(t, "a Linux Go toolchain to put in an image")
	}
	base, repository := Debian(t), Repository(t)
	modules := Output(t, exec.Command("go", "list", "-C", repository, "-deps", "-f", "{{with .Module}}{{.}}{{end}}", "./agent"))
	state := fmt.Sprint(base.Name, runtime.Version(), digest(t, "images/test"),
		slices.Compact(slices.Sorted(strings.SplitSeq(modules, "\n"))))
	name := fmt.Sprintf("bulkhead-test-golang:%.6x", sha256.Sum256([]byte(state)))
	defer Lock(t, "image-golang")()
	if !HasImage(name) {
		// Each is large, and new dependencies make a new one.
		for stale := range strings.FieldsSeq(Docker(t, "images", "--quiet", "bulkhead-test-golang")) {
			Run(t, exec.Command("docker", "rmi", stale))
		}
		context := t.TempDir()
		Output(t, exec.Command(filepath.Join(repository, "images/test/golang.sh"), context))
		Build(t, "--tag", name, "--build-arg", "BASE="+base.Name, "--file", filepath.Join(repository, "images/test/Dockerfile.golang"), context)
	}
	return Image{Name: name}
}

// HasImage reports whether the engine has an image, so that naming it pulls nothing.
func HasImage(name string) bool {
	return exec.Command("docker", "image", "inspect", name).Run() == nil
}

// Build runs `docker build` with no network. Every base image must exist.
func Build(t testing.TB, args ...string) {
	t.Helper()
	build := exec.Command("docker", append([]string{"build", "--network=none", "--force-rm"}, args...)...)
	// BuildKit may ask a registry even about an image that is here.
	build.Env = append(os.Environ(), "DOCKER_BUILDKIT=0")
	Output(t, build)
}

// Compilers returns the Debian image with this machine's programs mounted
// read-only: all of /usr/bin (gcc, make, node, python3), and Go and Rust from
// wherever they are installed. It requires the programs that are named.
func Compilers(t testing.TB, programs ...string) Image {
	t.Helper()
	image := Debian(t)
	if Docker(t, "run", "--rm", "--pull=never", "--network=none", image.Name, "sh", "-c", printRelease) !=
		strings.TrimSpace(Run(t, exec.Command("sh", "-c", printRelease)).Stdout) {
		Lacks(t, "a test image of its own Debian release, to lend compilers to")
	}
	mount := func(from, to string) {
		if _, err := os.Stat(from); err == nil {
			image.Flags = append(image.Flags, "--volume", from+":"+to+":ro")
		}
	}
	// All of /usr would also cover /usr/sbin, where the engine puts its init.
	for _, dir := range []string{"/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share", "/etc/alternatives"} {
		mount(dir, dir)
	}
	path := "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
	mount(Output(t, exec.Command("go", "env", "GOROOT")), "/usr/local/go")
	path += ":/usr/local/go/bin"
	if sysroot, err := exec.Command("rustc", "--print", "sysroot").Output(); err == nil {
		mount(strings.TrimSpace(string(sysroot)), "/opt/rust")
		path += ":/opt/rust/bin"
	}
	image.Flags = append(image.Flags, "--env", "PATH="+path)
	for _, program := range programs {
		switch {
		case program == "go", (program == "cargo" || program == "rustc") && locate("rustc") != "":
		case program == "node":
			Apt(t, "nodejs", "/usr/bin/node")
		default:
			Apt(t, program, "/usr/bin/"+program)
		}
	}
	return image
}

const printRelease = `. /etc/os-release && echo "$VERSION_CODENAME"`

// Node returns the Debian image with Node, npm and a go command that can download modules.
func Node(t testing.TB) Image {
	t.Helper()
	if runtime.GOOS != "linux" {
		Lacks(t, "Linux programs to put in an image")
	}
	const dockerfile = "images/test/Dockerfile.node"
	base := Debian(t)
	name := "bulkhead-test-node:" + digest(t, dockerfile, "images/test/Dockerfile", "images/test/debian.sh")
	defer Lock(t, "image-node")()
	if !HasImage(name) {
		const pack = `tar -cf tools.tar -C "$1" --transform 's,^,node/,S' --exclude='*.a' --exclude='lib*san.so*' bin/node bin/npm lib
			tar -rhf tools.tar -C "$(go env GOROOT)" --transform 's,^,go/,' VERSION go.env bin/go
			mkdir -p go/pkg/tool && tar -rf tools.tar go/pkg`
		cmd := exec.Command("sh", "-ec", pack, "sh", filepath.Dir(filepath.Dir(Conda(t, "nodejs=22", "node"))))
		cmd.Dir = t.TempDir()
		Output(t, cmd)
		Build(t, "--tag", name, "--build-arg", "BASE="+base.Name, "--file", filepath.Join(Repository(t), dockerfile), cmd.Dir)
	}
	return Image{Name: name}
}
