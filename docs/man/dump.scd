# EXAMPLES

See what a recording holds:

```
kprof dump -p perf.data --stats
```

# SEE ALSO

*kprof*(1), *kprof-convert*(1), and _record.md_ in the manual
