package dialect_test

import (
	"flag"
	"strings"
	"testing"
)

var (
	randomPrograms = flag.Int("programs", 200, "how many random programs to compare with the compiler")
	firstSeed      = flag.Int("seed", 0, "the seed of the first random program")
)

func TestRandomProgramsMeanWhatTheyMeanInGo(t *testing.T) {
	t.Parallel()
	const perBinary, perPackage = 500, 50
	lines, panics, failures := 0, 0, 0
	for first := 0; first < *randomPrograms; first += perBinary {
		var programs []program
		for i := first; i < min(first+perBinary, *randomPrograms); i++ {
			programs = append(programs, generate(uint64(*firstSeed+i)))
		}
		for i, want := range compileAll(t, programs, perPackage) {
			lines += strings.Count(want, "\n")
			if strings.HasSuffix(want, "panic\n") {
				panics++
			}
			if !programs[i].agrees(t, want) {
				if failures++; *randomPrograms == 1 {
					t.Log(programs[i].files()["loop.go"])
				} else if failures == 10 {
					t.Fatal("see one program with -programs 1 -seed N")
				}
			}
		}
	}
	t.Logf("%d programs printed %d lines; %d ended in a panic", *randomPrograms, lines, panics)
}
