# EXAMPLES

Draw the heaviest calls:

```
kprof callgraph vmlinux -p perf.data | dot -Tsvg >calls.svg
```

Draw the direct callers and callees of one function:

```
kprof callgraph vmlinux vfs_read -p perf.data --depth 1 -o calls.dot
```

# SEE ALSO

*kprof*(1), *kprof-report*(1), *kprof-annotate*(1), and _report.md_ in the manual
