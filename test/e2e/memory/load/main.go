// Command load takes memory in the ways that real programs do, for the guard's
// tests and benchmarks. Run it only under a memory limit.
//
// In order, it grows to -mib, passes -pipe MiB along its standard streams,
// computes for -work and until the file -until exists, sleeps for -hold, prints
// "done" and exits with -exit.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"syscall"
	"time"
)

const mib = 1 << 20

func main() {
	size := flag.Int("mib", 0, "how much memory to take")
	over := flag.Duration("over", 0, "how long to sleep in all while growing")
	ready := flag.String("ready", "", "a file to create once grown")
	pipe := flag.String("pipe", "", "source, relay or sink: move one MiB with each MiB of growth")
	work := flag.Duration("work", 0, "how much processor time to spend once grown")
	until := flag.String("until", "", "go on computing until this file exists")
	hold := flag.Duration("hold", 0, "how long to sleep once grown")
	shared := flag.Bool("shared", false, "take shared memory, not private")
	code := flag.Int("exit", 0, "the exit code")
	flag.Parse()

	sharing := syscall.MAP_PRIVATE
	if *shared {
		sharing = syscall.MAP_SHARED
	}
	for range *size {
		block, err := syscall.Mmap(-1, 0, mib, syscall.PROT_READ|syscall.PROT_WRITE, sharing|syscall.MAP_ANON)
		check(err)
		for i := 0; i < mib; i += 4096 {
			block[i] = 1
		}
		if *pipe == "relay" || *pipe == "sink" {
			_, err = io.ReadFull(os.Stdin, block)
			check(err)
		}
		if *pipe == "source" || *pipe == "relay" {
			_, err = os.Stdout.Write(block)
			check(err)
		}
		time.Sleep(*over / time.Duration(*size))
	}
	if *ready != "" {
		check(os.WriteFile(*ready, nil, 0o644))
	}
	for end := processorTime() + *work; processorTime() < end || *until != "" && syscall.Access(*until, 0) != nil; {
		for spin := time.Now(); time.Since(spin) < time.Millisecond; {
			continue
		}
	}
	time.Sleep(*hold)
	if *pipe == "" || *pipe == "sink" {
		fmt.Println("done")
	}
	os.Exit(*code)
}

func processorTime() time.Duration {
	var used syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
