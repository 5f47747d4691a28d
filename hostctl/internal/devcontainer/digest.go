package devcontainer

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
)

// BuildDigest hashes the files that say how the container is built: this one, its Dockerfile and
// Compose files, and those in the project's .devcontainer folder. It leaves out what a build copies from elsewhere.
func (c *Config) BuildDigest(ctx context.Context) string {
	files := c.ComposeFiles()
	build, _ := member(c.root, "build")
	for name, value := range members(build) {
		if foldCase(name) == "dockerfile" {
			files = append(files, c.resolve(textOf(value)))
		}
	}
	if value, ok := member(c.root, "dockerFile"); ok {
		files = append(files, c.resolve(textOf(value)))
	}
	_ = filepath.WalkDir(filepath.Join(c.Folder, ".devcontainer"), func(path string, _ fs.DirEntry, _ error) error {
		files = append(files, path)
		return ctx.Err()
	})
	sums := []byte(digest(c.text))
	for _, file := range files {
		// Folders, missing files and the agent's large binaries count for nothing.
		if content, err := readSmallFile(file); err == nil {
			name, _ := filepath.Rel(c.Folder, file)
			sums = fmt.Appendf(sums, "%q %s", name, digest(content))
		}
	}
	return digest(sums)
}
