package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ticksPerSecond is the unit of times in /proc, on every architecture that Go supports.
const ticksPerSecond = 100

// familyCPU returns the CPU seconds used by a process and its descendants, living or dead. It is zero without /proc.
func familyCPU(pid string) (seconds float64) {
	stat, _ := os.ReadFile(filepath.Join("/proc", pid, "stat")) // A process that has just exited counts for its parent.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 15 {
		return 0
	}
	for _, field := range fields[11:15] { // User and system time, its own and of the children it has reaped.
		ticks, _ := strconv.ParseFloat(field, 64)
		seconds += ticks / ticksPerSecond
	}
	lists, _ := filepath.Glob(filepath.Join("/proc", pid, "task", "*", "children"))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			seconds += familyCPU(child)
		}
	}
	return seconds
}

// procValue returns what follows a key and a colon in a file under /proc, or nothing.
func procValue(path, key string) string {
	data, _ := os.ReadFile(path) // A missing file has no keys.
	for line := range strings.Lines(string(data)) {
		if k, v, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(k) == key {
			return strings.TrimSpace(v)
		}
	}
	return ""
}

func procMiB(path, key string) (float64, error) {
	kib, err := strconv.ParseFloat(strings.TrimSuffix(procValue(path, key), " kB"), 64)
	if err != nil {
		return 0, fmt.Errorf("measuring memory needs %s in %s, as on Linux", key, path)
	}
	return kib / 1024, nil
}

// peakMiB returns the most memory that this process has had resident.
func peakMiB() (float64, error) { return procMiB("/proc/self/status", "VmHWM") }
