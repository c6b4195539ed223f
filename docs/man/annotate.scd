# EXAMPLES

The five hottest functions:

```
kprof annotate vmlinux -p perf.data
```

One function, with its source:

```
kprof annotate vmlinux tcp_ack --profile kernel.fdata --source linux-6.12 --color always | less -R
```

# SEE ALSO

*kprof*(1), *kprof-report*(1), *kprof-callgraph*(1), and _report.md_ in the manual
