"""The sparse solvers behind `solve` and `evaluate`.

`exact` holds the two functions. `sparse_model` packs the legal pairs, `gauss_seidel`
and `policy_iteration` optimize over them, `policy_evaluation` solves the linear
equations of one policy, and `reachability` answers the questions that γ = 1 raises.
The compiled loops are in `packing`, `sweeps`, `elimination` and `comparison`, and
`kernels` runs them. `lazy_solution` holds the result.
"""
