/* Calling a kernelsvm.Predictor from C or C++. There is nothing to link: Python hands over a function and a context. */
#ifndef KERNELSVM_H
#define KERNELSVM_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum kernelsvm_status {
    KERNELSVM_OK = 0,
    KERNELSVM_NULL_POINTER = 1,
    /* n_features or n_values is not the model's. */
    KERNELSVM_WRONG_SIZE = 2,
    /* The row holds NaN or infinity. */
    KERNELSVM_NOT_FINITE = 3,
    /* The row holds a negative value, which the kernel cannot take. */
    KERNELSVM_NEGATIVE = 4,
    /* The row's values are too large for the kernel. */
    KERNELSVM_OVERFLOW = 5
};

/* The type of Predictor.address. It predicts one row, and returns a kernelsvm_status.
 *
 * It needs no GIL, takes no lock and allocates nothing, so any number of threads may call it at once.
 *
 * context  Predictor.context, which is valid for as long as the Predictor lives.
 * row      Predictor.n_features raw features.
 * values   Receives Predictor.n_values decision values, or a regressor's predictions. It must not overlap the row.
 * label    Receives the prediction's position in Predictor.labels, or -1 for a regressor. It may be NULL.
 *
 * After an error, the values and the label mean nothing.
 */
typedef int (*kernelsvm_predict)(const void* context, const double* row, int64_t n_features, double* values,
                                 int64_t n_values, int64_t* label);

#ifdef __cplusplus
}
#endif
#endif
