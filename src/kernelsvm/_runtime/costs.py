"""The cost model, and the thresholds at which one method gives way to another.

Costs are in nominal cycles of one x86-64 core with 32-byte vectors. They are fixed figures and never timings, so that
the same input takes the same path on a busy machine as on a quiet one. They were set from profiles on Intel Skylake
and AMD Zen 3, and need only be right to within a factor of two: none of them changes what a fit converges to.

Accuracy limits and memory layouts are not costs, and stay beside the code that they protect.
"""

# Threads and memory ---------------------------------------------------------------------------------------------------

# Work of this cost dwarfs that of handing it to a thread.
TASK_CYCLES = 40_000
# A thread that is at work takes tasks of about this cost at a time. At the end of a job, the others wait that long.
GRAIN_CYCLES = 10_000
# A block of this size stays in one core's cache. Fetching what another core wrote of it costs this much.
OWN_BLOCK_BYTES = 1.2e6
HANDOVER_CYCLES_PER_BYTE = 0.6

# Linear algebra -------------------------------------------------------------------------------------------------------

# A float64 multiply-add costs this much in a matrix product, which is near the peak of two vectors a cycle.
MULTIPLY_ADD_CYCLES = 0.15
# A call to BLAS or LAPACK with this many operations takes under a second on one core, so Ctrl-C can wait for it.
BRIEF_FLOPS = 2e10
# A temporary slab of rows holds up to this many values (16 MB).
SLAB_ENTRIES = 1 << 21
# One that is passed over several times holds about this many.
THIN_SLAB_ENTRIES = 1 << 16
# With this many rows for each feature, a slab's product costs far more than reading the matrix that multiplies it.
SLAB_ROWS_PER_FEATURE = 16
# Sparse rows are sorted by column for their Gram matrix if they have this many features, and this many values each.
GRAM_LINE_FEATURES = 1500
GRAM_LINE_VALUES = 60
# NumPy's loops run at close to full speed along an axis of this length.
LONG_AXIS = 32
# One solver may take this share of the free memory. Asking what is free takes longer than a job of the size below.
SOLVER_MEMORY_SHARE = 0.8
UNASKED_SOLVER_BYTES = 32 << 20

# Kernel values and prediction -----------------------------------------------------------------------------------------

# Up to this many rows are predicted one by one, which beats a mostly empty panel.
ONE_BY_ONE_ROWS = 8
# A prediction of less than this cost is over before the cores are counted and a second thread is awake.
UNTHREADED_CYCLES = 300_000
# With fewer rows than this, settling one unsure vote in float64 costs more than voting in float32 saves, and
# looking for whole numbers among the centres costs more than their products save.
QUICK_PREDICTION_ROWS = 128
# Past this share of open votes, all the rows cost less in float32 than the open ones do in float64.
OPEN_VOTE_SHARE = 0.5

# Tiles are priced by the 32-byte vector of kernel values. A dense feature's cost depends on the metric.
FEATURE_CYCLES = {"product": 0.5, "minimum": 1, "squared": 1, "absolute": 1, "chi2": 5}
LINK_CYCLES = 5
# A word holds two 16-bit features or four bytes. These are its costs in a vector, and in one of AMX's matrices.
INTEGER_WORD_CYCLES = 0.6
MATRIX_WORD_CYCLES = 0.15
# Sparse rows have a cost for each stored value, and a fixed cost that covers the link and the scattering.
SPARSE_VALUE_CYCLES = 1
SPARSE_ROW_CYCLES = 8
BINARY_VALUE_CYCLES = 0.2
BINARY_ROW_CYCLES = 7
# These are the costs of walking one posting, of reading one stored kernel value, and of one value from a callable.
# The last is unknown, so it is taken to be high.
POSTING_CYCLES = 2
STORED_VALUE_CYCLES = 3
CALLED_VALUE_CYCLES = 100
# A row's product with a weight vector costs a cycle for each stored value, and this much more.
LINEAR_ROW_CYCLES = 8
# Up to this many weight vectors meet dense rows one at a time, and not in tiles. Columns must be copied for a tile.
FEW_WEIGHT_VECTORS = 5
FEW_WEIGHT_VECTORS_BY_COLUMN = 16
# Weight vectors of this length are read in place, since checking a copy of them would dwarf a sparse row's prediction.
IN_PLACE_FEATURES = 16_384
# Each call must then pack them afresh. That pays past this many dense rows, or this many products with sparse ones.
UNPACKED_ROWS = 32
INTERLEAVING_PRODUCTS = 2e6

# Sparse tiles win up to this density, on rows of at least so many features.
SPARSE_DENSITY = 0.35
SPARSE_FEATURES = 48
# Converting an array pays from this many rows. The second number of them suffice to judge its density.
COMPRESSED_ROWS = 256
DENSITY_SAMPLE_ROWS = 32
# Empty columns are sought among at least this many, and left out if no more than this share are used.
CUT_FEATURES = 256
USED_SHARE = 0.9
# With so many stored values to a column, a copy of their indices pays only if a smaller share are used.
CROWDED_VALUES_PER_COLUMN = 4
CROWDED_USED_SHARE = 0.25
# A kernel matrix repays that search if it has this many entries for each column, and has this many rows.
CUT_ENTRIES_PER_COLUMN = 0.25
CUT_ROWS = 200
# Sparse rows are split in two if at least this many columns reach this density, as judged on so many rows.
MIXED_FEATURES = 32
MIXED_DENSITY = 0.75
MIXED_SAMPLE_ROWS = 16
# With fewer features, the products are too small a part of the work to be worth converting to integers.
INTEGER_FEATURES = 48
# A binary panel has a byte for each column and target, so with more columns than this it leaves the L1 cache.
BINARY_FEATURES = 1024
# A slot beats a posting list once one in this many of the indexed rows has the column. The inverted index keeps a
# slot in memory for every target, so it is slower to grant one.
ROWS_PER_SLOT_USE = 24
INVERTED_ROWS_PER_SLOT_USE = 12
# Up to this many columns all get slots, which saves the branches that posting lists need.
ALL_SLOTTED_COLUMNS = 384

# A kernel is narrow if at most this share of its values exceeds this level. With fewer rows, or with more columns of
# sparse data, which would have to be made dense, that is not asked.
NARROW_SHARE = 0.3
NARROW_LEVEL = 1e-7
NARROW_ROWS = 3000
NARROW_SPARSE_FEATURES = 128
# Fewer targets than this make too few panels to tell apart. Sifting the sources costs this share of all their values.
SKIPPING_TARGETS = 1024
SIFT_SHARE = 0.04
# Skipping must cost at most these shares of computing every value: in the SVM solver, which gives up its cache for
# it; in place of a product that visits half of K or stores it; and in prediction.
SKIPPING_SHARE = 0.6
SYMMETRIC_SKIPPING_SHARE = 0.3
PREDICTION_SKIPPING_SHARE = 0.75
# A vote skips terms up to this share of the largest weight, and so leaves few rows to be computed again. With more
# outputs than this, sorting a tile's weights among them costs too much.
VOTE_LEVEL = 1e-6
SKIPPING_OUTPUTS = 512

# The SVM solver -------------------------------------------------------------------------------------------------------

# An SMO step has a fixed cost, and a cost for each byte of a row of the block.
SMO_STEP_CYCLES = 150
SMO_SCAN_CYCLES_PER_BYTE = 0.25
# Selection has a cost for each variable that it scans, and for each that it chooses.
SCANNED_VARIABLE_CYCLES = 2
CHOSEN_VARIABLE_CYCLES = 100

# A working set's block costs its size squared, and its update the size times the rows, so the size grows with the
# root of the rows. Free variables converge only together, so it also holds a share of them.
WORKING_SET_PER_ROOT_ROW = 2
WORKING_SET_PER_FREE = 0.5
# The steps are serial, and a larger block than this leaves the CPU's caches. Sizes are rounded up to the next panel.
WORKING_SET_LIMIT = 1024
# Where most terms are skipped, the update is cheap beside the block, so smaller working sets pay.
SKIPPING_WORKING_SET_LIMIT = 448
# A working set is made of neighbours once more variables are free than the first figure, and than the second times the
# root of the rows. Moves that only reworked free variables must also have been this share of the last round's.
LOCAL_FREE_VARIABLES = 300
LOCAL_FREE_PER_ROOT_ROW = 4
LOCAL_REWORKED_SHARE = 0.6
# Neighbours do as much in a working set of this size as scattered variables do in the largest.
LOCAL_WORKING_SET_LIMIT = 512
# Fewer free variables than this fit in one working set or a cheap Newton step, so their moves are not extrapolated.
EXTRAPOLATED_FREE_VARIABLES = 500
# An extrapolation costs this much for each variable, free or not.
EXTRAPOLATED_VARIABLE_CYCLES = 15
# Up to this size, a working set that takes every violator at once saves rounds.
COVERING_WORKING_SET = 512
# With an expensive kernel, extra rounds cost less than rows that turn out not to matter, so sizes fall in
# proportion to its cost, down to this factor.
EXPENSIVE_WORKING_SET_FACTOR = 0.5
# A callable pays for every row of X in each call, so where its rows cannot all be kept, sizes get this factor.
CALLED_WORKING_SET_FACTOR = 2
# Up to this many rows, the first working set would ask a callable for all of K anyway, so that is stored.
ONE_CALL_ROWS = 1024
# With more, a callable is asked for chunks of at most this many rows, or as many as it has given already. A chunk may
# have the second number of variables of each sign that do not yet violate.
FIRST_CHUNK_ROWS = 384
SPARE_CHUNK_ROWS = 64

# A kernel is expensive if an entry costs more than storing it in fresh memory and reading it back.
EXPENSIVE_ENTRY_CYCLES = 4
# Few rows are wanted again once their variable is at a bound, so only an entry of this cost repays keeping those too.
KEPT_ENTRY_CYCLES = 12
# The rows of a cheap kernel are kept only in about as much memory as a CPU's cache has, and only if that holds at
# least so many of them. A problem of up to UNCACHED_ROWS is solved in a round or two, and wants no row again.
CHEAP_CACHE_BYTES = 16 << 20
CHEAP_CACHE_SLOTS = 200
UNCACHED_ROWS = 256
# These are the costs of reading a cached row in order, of copying an entry to a shrunk problem's fresh memory,
# and of reading one entry on its own.
CACHE_READ_CYCLES_PER_BYTE = 0.15
CACHE_COPY_CYCLES = 8
CACHE_GATHER_CYCLES = 6
# A block is gathered from a stored linear kernel in full, and not by halves.
STORED_GATHER_CYCLES = 3
# Completing the cache costs this much for each entry, to move it to its column in fresh memory.
CACHE_SPREAD_CYCLES = 4
# Once the first share of the rows is cached or free, the second share of the other violators is likely to move too.
COMPLETION_KNOWN_SHARE = 0.25
COMPLETION_NEEDED_SHARE = 0.7
# A cheap kernel's symmetry is used for a change of at least so many variables, and this share of the rows.
SYMMETRIC_VARIABLES = 1500
SYMMETRIC_SHARE = 0.2
# A cache of up to this size is taken without asking the system what is free.
UNASKED_CACHE_BYTES = 64 << 20
# A Newton step or the interior point method may have a matrix of this size, however small the cache is.
UNCACHED_MATRIX_BYTES = 16 << 20

# Shrinking costs this much to set up a smaller solver, with the rounds that it takes to settle.
SHRINKING_CYCLES = 4e6
# A Newton step costs this much to set up. To drop a variable costs so much for each entry and each row of its matrix.
NEWTON_CYCLES = 2e5
NEWTON_PIVOT_CYCLES = 0.25
NEWTON_PIVOT_ROW_CYCLES = 100
# Within a working set, a Newton step has this fixed cost, and these for each free variable and each entry of its block.
BLOCK_NEWTON_CYCLES = 2000
BLOCK_NEWTON_MEMBER_CYCLES = 200
BLOCK_NEWTON_ENTRY_CYCLES = 3

# SMO gets the cost of this many interior point steps, two thirds of a typical run. SMO that needs longer than that
# usually needs far longer.
INTERIOR_PRICED_STEPS = 24
# A step has a fixed cost, and costs for each row, each stored value, and each dense or sparse product of two values.
INTERIOR_STEP_CYCLES = 1e6
INTERIOR_ROW_CYCLES = 200
INTERIOR_VALUE_CYCLES = 6
INTERIOR_PRODUCT_CYCLES = 0.15
INTERIOR_SPARSE_PRODUCT_CYCLES = 2
# With more features than this, one step takes too long to answer Ctrl-C or a deadline.
INTERIOR_FEATURES = 4096

# On fewer rows than this, auditing float32 costs more than float32 saves. Each further solve adds an audit.
FLOAT32_ROWS = 320
FLOAT32_ROWS_PER_SOLVE = 64
# A linear kernel's blocks are worth making in float32 if an entry costs this much, as with about 120 dense features.
FLOAT32_BLOCK_ENTRY_CYCLES = 16
# Repeated rows are merged in a problem of at least this many rows, if they make up this share of it.
MERGING_ROWS = 2000
MERGING_SHARE = 0.03
# A problem of at least so many rows is screened. That pays sooner if a fixed total forces a start far from zero.
SCREENING_ROWS = 20_000
SCREENING_ROWS_WITH_TOTAL = 6000
# The sample has one row in so many, and gets so many steps for each.
SCREENING_RATIO = 10
SCREENING_STEPS_PER_ROW = 0.7
# The rows that are kept are this many times the sample's share of support vectors, and at least the second share.
# Past the third, screening cannot pay.
SCREENING_MARGIN = 1.6
LEAST_SCREENED_SHARE = 0.15
MOST_SCREENED_SHARE = 0.85
# An empty band separates islands if the kernel across it is at most this. Smaller islands are bundled up to this size.
ISLAND_COUPLING = 3e-3
ISLAND_ROWS = 512
# Solving islands apart takes several stages, so it pays only if their blocks are at most this share of K.
ISLAND_SHARE = 0.3
# The solver that finishes the islands' work reads few rows twice, so its cache has at most this size.
FINISHING_CACHE_BYTES = 64 << 20
# A subproblem with up to the first number of rows is one working set. So is one with up to the second, if its
# whole block of K costs no more cycles than the third, which is about twice what the full solver costs to set up.
SMALL_DUAL_ROWS = 256
CHEAP_DUAL_ROWS = 768
CHEAP_BLOCK_CYCLES = 4e6
# Outside the loop over pairs, it must also have at most this many variables, of which regression has two to a row.
SMALL_DUAL_VARIABLES = 640
# From this many rows and fits, pairs take enough steps to pay for rounding their blocks to float32. They may then have
# up to the third number of rows.
FLOAT32_PAIR_ROWS = 128
FLOAT32_PAIR_FITS = 8
CHEAP_FLOAT32_PAIR_ROWS = 2048
# The full solver finishes a small problem that needs more steps than these allow, as its other remedies may then pay.
SMALL_DUAL_STEPS = 1000
SMALL_DUAL_STEPS_PER_ROW = 16
# Each thread gets this many shares of the small pairs, so that the threads finish together.
SMALL_PAIR_SHARES = 16
# A search evaluates a path's fits together if each has at most this many functions. With more, their sums would leave
# the CPU's caches.
JOINTLY_SCORED_FUNCTIONS = 500
# A panel of at most this many dense points is mostly empty, so from this many features their K is computed by rows.
FEW_POINTS = 24
FEW_POINTS_FEATURES = 2048
# Up to this many dense points are wide if they have at least so many features, and more than there are points.
WIDE_ROWS = 2000
WIDE_FEATURES = 512
# An SVM that would compute each value just once gains from that only if the points are this many times as wide.
STORED_WIDTH_FACTOR = 6
# An entry of a stored kernel matrix costs this much to write to fresh memory and to read back in scattered places.
STORED_ENTRY_CYCLES = 30
# Threads take a subproblem each if there are this many for each thread, and their matrices have so many entries in
# all that a new thread pays for itself.
JOBS_PER_THREAD = 1.5
THREADED_ENTRIES = 200_000

# The primal solver ----------------------------------------------------------------------------------------------------

# A matrix of at least so many entries may change its form. Sparse rows are made dense from this density.
CONVERTED_ENTRIES = 100_000
FULL_DENSITY = 0.4
# An array is made sparse up to this density, which is lower if it has few features.
COMPRESSED_DENSITY = 0.15
COMPRESSED_DENSITY_PER_FEATURE = 3e-4
# Up to this many features, Newton's method forms their Gram matrix. Under the 1-norm most weights stay zero, so past
# the second number a step moves only the features in use, and at least the third number of new ones.
GRAM_FEATURES = 4096
LASSO_FEATURES = 512
LASSO_NEW_FEATURES = 128
# From LASSO_NEW_FEATURES up to LASSO_FEATURES a step does so too, if less than this share of the weights can move.
LASSO_FEW_SHARE = 0.2
# Their Gram matrix is not formed if it would have this many entries for each stored value of their sparse columns.
LASSO_GRAM_ENTRIES = 8
# That of all the features, which later steps need only update, may have this many for each stored value of the data.
LASSO_WHOLE_GRAM_ENTRIES = 24
# A step of conjugate gradients on those features has this fixed cost, and costs so much for each value read.
LASSO_STEP_CYCLES = 500
LASSO_DENSE_CYCLES, LASSO_SPARSE_CYCLES = 0.5, 4
# A linear solve on them costs this much for each entry that is gathered, and for each of n cubed.
LASSO_GATHER_CYCLES, LASSO_FACTOR_CYCLES = 10, 0.04
# On fewer stored values than this, such steps mostly hold the GIL, so classes do not get a thread each.
THREADED_LASSO_VALUES = 100_000
# Newton's method costs about this many Gram matrices of all the rows, and this many steps for a squared loss.
PRIMAL_GRAMS = 3
PRIMAL_STEPS = 6
# Beside its passes and its factorisation, a step has this fixed cost, and the second for each entry of its matrix.
PRIMAL_STEP_CYCLES, PRIMAL_ENTRY_CYCLES = 8000, 14
# From this many features, a step solves for the curved rows instead, if they are at most this share, and this many.
FEW_ROWS_FEATURES = 256
FEW_ROWS_SHARE = 0.5
FEW_ROWS = 1500
# On sparse rows, conjugate gradients stand in for those matrices if that would buy this many iterations, each of which
# costs the second figure's share of an epoch of descent.
NEWTON_CG_ITERATIONS = 120
NEWTON_CG_EPOCH_SHARE = 0.5
# With this many support vectors to a feature, those iterations are few, and Newton's method costs about the second
# number of epochs.
NEWTON_CG_SUPPORT = 2
NEWTON_CG_EPOCHS = 40
# Descent counts them after this many epochs. They will go on falling unless the second half has kept this share.
COUNTING_EPOCHS = 4
STEADY_SUPPORT_SHARE = 0.915
# Dual coordinate descent has a cost for each epoch, for each row that it visits, and for each dense or sparse value.
DESCENT_EPOCH_CYCLES = 4000
DESCENT_ROW_CYCLES = 120
DESCENT_DENSE_CYCLES = 1.5
DESCENT_SPARSE_CYCLES = 4
# Dense rows of more than this many values in all come from memory, and then cost as much as sparse ones.
DESCENT_CACHED_VALUES = 1 << 21
# Descent's momentum costs this much for each weight, and is left out while that is more than an epoch costs.
MOMENTUM_WEIGHT_CYCLES = 5
# Descent is tried first if Newton's method would cost this many of its epochs, and gives way after the second number.
DESCENT_EPOCHS = 200
MOST_DESCENT_EPOCHS = 1000
# Descent reviews the rows that it has set aside once it has made this many visits to the others for each.
REVIEW_VISITS = 8
# On tall rows, a Newton step on a hinge by conjugate gradients is so slow that it is worth this many epochs.
HINGE_PATIENCE = 20
# After this many epochs, descent looks for heavy columns, which takes as long as two or three more.
HEAVY_COLUMN_EPOCHS = 20
# Descent needs about this many epochs, plus the second number times the root of C times a row's squared norm.
EASY_DESCENT_EPOCHS, HARD_DESCENT_EPOCHS = 8, 12
# In regression, where fewer rows rest at a bound, the second number is this many times as large.
REGRESSION_HARDNESS = 3
# Descent that seems to need more than its budget still gets this share of it, if Newton's method is costly. For
# classes, which may be separable, the second number of epochs is costly enough.
DOUBTFUL_DESCENT_SHARE = 0.25
DOUBTFUL_DESCENT_EPOCHS = 70
# Newton's method starts from the solution for one row in so many, if that leaves enough in all and for each feature.
SAMPLE_RATIO = 8
SAMPLE_ROWS = 2000
SAMPLE_ROWS_PER_FEATURE = 3
# The kernel values against a model's centres are stored if one costs more than this, which is about two readings of it.
STORED_CENTRE_CYCLES = 4
# Unless `cache_size` says otherwise, they get at most this much memory.
CENTRE_CACHE_BYTES = 512 << 20
# A product that does not write kernel values out takes this many slabs of rows at once.
PROJECTED_SLABS = 16
# With at most this many rows to a centre in each subproblem, SMO on the features beats Newton's method.
SMO_ROWS_PER_CENTRE = 8
# An exact linear fit starts from the primal if each subproblem has this many rows, in all and for each feature.
TALL_ROWS = 5000
TALL_ROWS_PER_FEATURE = 20
# From this many sparse rows, a slow one restarts from coordinate descent. SMO is first allowed the cost of so many
# epochs, and so many cycles for each column.
DESCENT_START_ROWS = 2000
DESCENT_START_PRICE, DESCENT_START_COLUMN_CYCLES = 20, 100
# Descent then gets this many epochs for each row, which is about what SMO spends on a hard problem, up to a limit.
DESCENT_START_EPOCHS_PER_ROW = 1 / 8
MOST_DESCENT_START_EPOCHS = 3000
# From this many rows, an exact kernel fit may take minutes.
SLOW_EXACT_ROWS = 100_000

# Ridge regression -----------------------------------------------------------------------------------------------------

# Conjugate gradients on sparse rows typically take this many iterations.
SPARSE_CG_ITERATIONS = 300
# An iteration takes as long for a stored value as this many operations of a dense factorisation.
SPARSE_CG_FLOPS = 125
# Each target adds this share of that.
SPARSE_CG_TARGET_SHARE = 0.3
# In those units, an iteration has the first fixed cost, and each entry of a dense square of sparse rows has the second.
CG_ITERATION_FLOPS = 1.5e6
SPARSE_SQUARE_FLOPS = 1000
# Each pair of a row's values costs this much in X'X.
SPARSE_PAIR_FLOPS = 70
# Targets iterate together in multiples of the first number, as far as each of their matrices has so many entries.
CG_TARGETS = 16
CG_BATCH_ENTRIES = 1 << 18
# From this many targets, iterations start in the dual, if there are so many columns to a row and so few values to one.
DUAL_START_TARGETS = 4
DUAL_START_WIDTH = 2
DUAL_START_VALUES_PER_COLUMN = 20
# They do so for any targets, with a preconditioner, if a row's squares times the spare columns per row are this many
# alphas. It takes the root of the stored values as its number of columns, up to the second figure.
COMMON_COLUMNS_CONDITION = 100
COMMON_COLUMNS = 1500
# They give up if this many iterations leave a larger residual than this.
DUAL_TRIAL_ITERATIONS = 60
DUAL_TRIAL_RESIDUAL = 0.03
# An easy problem takes this many iterations, times the root of its condition number. If they cost less than a direct
# solver, they are tried first, for up to this share of its cost.
BRIEF_CG_ITERATIONS = 45
BRIEF_CG_SHARE = 0.75
# That condition number leaves out this many of the largest columns.
LARGE_COLUMNS = 16
# If a direct solver fails for want of a penalty, they get this share, which costs less than orthogonal factors.
LAST_CG_SHARE = 20
# Orthogonal factors of X take this many operations, times the cube of its shorter side.
ORTHOGONAL_FLOPS = 30
# From this many features, correcting ill-conditioned normal equations costs less than those factors.
REFINED_FEATURES = 50
# Sparse rows with few zeros are made dense if their shorter side is at most this. Past that, iterations may win.
FULL_ROWS_SIDE = 1000
# Up to this density, X'X is formed faster from sparse rows than from dense slabs. One sparse product has at most this
# many multiplications, since Ctrl-C must wait for it.
SPARSE_SCATTER_DENSITY = 0.15
BRIEF_SPARSE_PRODUCTS = 5e8
# An eigendecomposition takes as long as factoring and inverting a matrix for this many alphas.
FACTORED_ALPHAS = 12
# From this many features, X'X may be factored too. Columns of unlike size need the second number of decompositions.
FACTORED_FEATURES = 200
UNEVEN_DECOMPOSITIONS = 5
# Multiplying a stored value by one entry of a matrix takes as long as this many operations of a factorisation.
SPARSE_PASS_FLOPS = 12
# With this many rows to a target, the solves for an alpha take as long again.
FACTORED_ROWS_PER_TARGET = 10
# On a fold, alphas are solved together as copies of the targets, up to this many in all.
SHARED_ALPHA_TARGETS = 32
# The active set method for positive coefficients takes about a second on this many features, and cannot be interrupted.
ACTIVE_SET_FEATURES = 1000
# Past that, Newton's method on the dual beats iterations if there are this many features to a row.
POSITIVE_DUAL_WIDTH = 2
# Up to this many features, squaring dense rows costs less than the iterations would on a copy by columns.
POSITIVE_SQUARED_FEATURES = 4096

# Up to this many rows a kernel system is always factored, which is quick and gives every digit.
ALWAYS_FACTORED_ROWS = 2000
# These costs are for each byte of a number, so float32 halves them. They are those of an operation in a matrix product,
# of reading main memory, of touching a page that the system must first find and clear, and of multiplying an entry
# that is in cache by one vector, both ways.
FLOP_CYCLES_PER_BYTE = 0.01
READ_CYCLES_PER_BYTE = 0.2
FIRST_TOUCH_CYCLES_PER_BYTE = 3.0
MATVEC_CYCLES_PER_BYTE = 0.05
# Iterations in float32 are corrected by about this many residuals in float64.
FLOAT64_RESIDUALS = 3
# Vecchia's factor typically divides the iterations by the first figure, and then adds the second.
VECCHIA_GAIN = 5
VECCHIA_ITERATIONS = 8
# Its search for neighbours costs this much for each entry of half of K, beyond computing the entry.
NEIGHBOUR_SEARCH_CYCLES = 10
# Half of K is stored in more than this much memory only if that makes the fit so many times faster.
FREELY_STORED_BYTES = 1 << 30
STORING_GAIN = 5
# The preconditioner grows while that promises to cut the whole cost to the first share, or while it costs less than the
# second share of the iterations. It never costs more than the third share of the direct solver.
GROWTH_SAVING = 0.95
TRIFLING_SETUP_SHARE = 0.05
PRECONDITIONER_SHARE = 0.4
# The preconditioner's low-rank factor has at most this rank, which keeps the factorisation of its core brief. There
# are two copies of it, and each takes at most so many bytes, and so much of the free memory.
LOW_RANK_LIMIT = 4096
LOW_RANK_BYTES = 512 << 20
LOW_RANK_MEMORY_SHARE = 0.25

# A system on centres is always formed in full if squaring its kernel values takes no more operations than this.
ALWAYS_SQUARED_FLOPS = 2e9
# Whitening kernel values before they are squared multiplies the cost by this.
WHITENING_FACTOR = 2.5
# A preconditioner is formed from a sketch with one of these numbers of rows for each centre.
SKETCH_ROWS_PER_CENTRE = (4, 6, 8, 12, 16, 24, 32, 64, 128, 256)
