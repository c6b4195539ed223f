# EXAMPLES

Add up every profile below a directory:

```
kprof merge -o kernel.fdata hosts/
```

Make one workload count three times as much as another:

```
kprof merge -o kernel.fdata --normalize --weighted-input 3,web.fdata db.fdata
```

# SEE ALSO

*kprof*(1), *kprof-convert*(1), and _profiles.md_ in the manual
