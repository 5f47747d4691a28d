package contextscan

import (
	"path"
	"slices"
	"strings"
)

// Kind is why something is a finding.
type Kind string

// A file has the first kind that fits it.
const (
	BloatDirectory  Kind = "bloat_directory"
	LargeLog        Kind = "large_log"
	BinaryArtifact  Kind = "binary_artifact"
	GeneratedBundle Kind = "generated_bundle"
	Lockfile        Kind = "lockfile"
	LargeFile       Kind = "large_file"
)

// The least sizes that are reported, for the kinds whose size a Query does not set.
const (
	minArtifact = 256 << 10
	minBundle   = 100 << 10
	minLockfile = 200 << 10
)

// directoryReason says what a directory of this name usually holds, or "" if it is worth
// reading. ambiguous means that projects also use the name for their own source.
func directoryReason(name string) (reason string, ambiguous bool) {
	switch name {
	case "node_modules", "bower_components", ".pnpm-store", ".yarn", "site-packages", ".venv", ".terraform", "Pods":
		return "Installed dependencies", false
	case "vendor", "venv", "env":
		return "Installed dependencies", true
	case "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".turbo", ".parcel-cache", ".cache", ".gradle":
		return "A tool's cache", false
	case ".next", ".nuxt", ".svelte-kit", "DerivedData", "htmlcov":
		return "Build or test output", false
	case "build", "dist", "out", "target", "bin", "obj", "coverage":
		return "Build or test output", true
	case ".git", ".hg", ".svn":
		return "Version control's own data", false
	}
	return "", false
}

func (q Query) classify(name string, size int64) (kind Kind, reason string) {
	name = strings.ToLower(name)
	switch {
	case size == 0:
	case size >= q.LargeLog && (hasExtension(name, "log out err trace") || isRotatedLog(name)):
		return LargeLog, "A log; search it or read its tail"
	case size >= minArtifact && hasExtension(name, "zip tar gz tgz bz2 xz 7z rar whl egg jar war so dll dylib exe bin o a lib pyc class "+
		"pt pth ckpt onnx safetensors h5 pkl npy npz parquet sqlite sqlite3 db iso dmg mp4 mov mkv wav map"):
		return BinaryArtifact, "An archive, binary, model, database, recording or source map"
	case size >= minBundle && hasExtension(name, "min.js min.css bundle.js chunk.js"):
		return GeneratedBundle, "Minified or bundled code; read its source"
	case size >= minLockfile && (hasExtension(name, "lock") || name == "package-lock.json" || name == "pnpm-lock.yaml"):
		return Lockfile, "A generated lock file; read the manifest"
	case size >= q.LargeFile:
		return LargeFile, "Too large to read whole"
	}
	return "", ""
}

// isRotatedLog matches names such as app.log.1 and app.log.old.
func isRotatedLog(name string) bool { return strings.Contains(name, ".log.") }

// mayBeSource reports whether a file of this kind could be source code, as big.c or
// audit.log.ts could. A file whose extension marks it as data or as generated is not source,
// even if it is tracked.
func mayBeSource(kind Kind, name string) bool {
	name = strings.ToLower(name)
	if kind == LargeLog {
		return !hasExtension(name, "log out err trace gz") && strings.Trim(path.Ext(name), ".-0123456789") != ""
	}
	return kind == LargeFile && !hasExtension(name, "csv tsv json jsonl ndjson dat pdf png jpg jpeg gif webp psd mp3 ttf otf")
}

func hasExtension(name, extensions string) bool {
	return slices.ContainsFunc(strings.Fields(extensions), func(extension string) bool { return strings.HasSuffix(name, "."+extension) })
}
