# EXAMPLES

See where the kernel's branches go, and whether they are enough:

```
kprof report vmlinux -p perf.data
```

Look at one module, with no vmlinux:

```
kprof report -p perf.data --kallsyms kallsyms --object xfs
```

Compare two profiles:

```
kprof report vmlinux --profile web.fdata --profile db.fdata
```

Write a page with the kernel before and after:

```
kprof report vmlinux --profile kernel.fdata --optimized vmlinux.optimized --html report.html
```

# SEE ALSO

*kprof*(1), *kprof-annotate*(1), *kprof-callgraph*(1), and _report.md_ in the manual
