package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

const oldestMajor = 15

// installation is a directory of PostgreSQL's programs.
type installation struct {
	bin     string
	release func() error // nil unless the programs were downloaded
}

// Packages often keep the server's programs off PATH.
var installPatterns = []string{
	"/usr/lib/postgresql/*/bin/initdb",
	"/usr/pgsql-*/bin/initdb",
	"/opt/homebrew/opt/postgresql*/bin/initdb",
	"/usr/local/opt/postgresql*/bin/initdb",
	"/Applications/Postgres.app/Contents/Versions/*/bin/initdb",
	`C:\Program Files\PostgreSQL\*\bin\initdb.exe`,
}

// downloads maps a data directory's major version, or "" for new data, to the
// release to fetch.
var downloads = map[string]embedded.PostgresVersion{
	"": embedded.V17, "15": embedded.V15, "16": embedded.V16, "17": embedded.V17, "18": embedded.V18,
}

// findInstallation returns programs of that major version, or of any supported
// one if major is empty.
func findInstallation(ctx context.Context, major string) (installation, error) {
	for _, initdb := range installed() {
		initdb, err := filepath.EvalSymlinks(initdb)
		if err != nil {
			continue
		}
		bin := filepath.Dir(initdb)
		out, err := exec.CommandContext(ctx, filepath.Join(bin, "postgres"), "--version").Output()
		if err != nil {
			continue
		}
		var n int
		if _, err := fmt.Sscanf(string(out), "postgres (PostgreSQL) %d", &n); err != nil {
			continue
		}
		if n >= oldestMajor && (major == "" || major == strconv.Itoa(n)) {
			return installation{bin: bin}, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return installation{}, err
	}
	var provider embedded.DownloadProvider
	if os.Geteuid() == 0 {
		provider.CacheDir = "/var/cache/sagagen-postgres" // the server's user cannot enter root's own cache
	}
	return download(ctx, provider, major)
}

// installed lists the machine's copies of initdb: the one on PATH, then each
// package's from the newest down.
func installed() []string {
	var paths []string
	if path, err := exec.LookPath("initdb"); err == nil {
		paths = append(paths, path)
	}
	for _, pattern := range installPatterns {
		matches, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		slices.Reverse(matches)
		paths = append(paths, matches...)
	}
	return paths
}

func download(ctx context.Context, provider embedded.DownloadProvider, major string) (installation, error) {
	version, ok := downloads[major]
	if !ok {
		return installation{}, fmt.Errorf("the data in Config.Dir needs PostgreSQL %q, which is not installed", major)
	}
	got, err := provider.Acquire(ctx, embedded.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return installation{}, fmt.Errorf("no suitable PostgreSQL is installed and downloading %s failed; install one, or give a server's URL: %w", version, err)
	}
	if provider.CacheDir != "" {
		if err := share(provider.CacheDir); err != nil {
			return installation{}, errors.Join(err, got.Release())
		}
	}
	return installation{bin: filepath.Join(got.Dir, "bin"), release: got.Release}, nil
}

// share lets everyone read and run what the owner of dir can.
func share(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		owner := info.Mode().Perm() & 0o500
		return os.Chmod(path, info.Mode().Perm()|owner>>3|owner>>6)
	})
}
