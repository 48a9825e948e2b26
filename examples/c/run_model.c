/* Runs a compiled model whose tensors are f32 on inputs of ones: run_model MODEL.weft */
#include <weft.h>

#include <stdio.h>
#include <stdlib.h>

static void check(WeftStatus status) {
  if (status == WEFT_OK)
    return;
  fprintf(stderr, "error: %s\n", weft_error());
  exit((int)status);
}

int main(int argc, char **argv) {
  WeftModel *model;
  WeftTensor tensor;
  check(weft_load(argc > 1 ? argv[1] : "model.weft", 0, &model));

  for (size_t i = 0; i < weft_input_count(model); ++i) {
    check(weft_input(model, i, &tensor));
    float *ones = malloc(tensor.bytes);
    for (size_t j = 0; ones && j < tensor.bytes / sizeof *ones; ++j)
      ones[j] = 1;
    tensor.type = WEFT_F32;
    tensor.data = ones;
    check(weft_set_input(model, i, &tensor));
    free(ones);
  }

  /* The second run uploads nothing: weights and inputs are still on the device. */
  for (int run = 0; run < 2; ++run) {
    double uploaded;
    check(weft_run(model));
    check(weft_counter(model, "uploaded_bytes", &uploaded));
    printf("ran on %s, after uploading %.0f bytes\n", weft_machine(model), uploaded);
  }

  for (size_t i = 0; i < weft_output_count(model); ++i) {
    check(weft_output(model, i, &tensor));
    if (tensor.type == WEFT_F32 && tensor.bytes > 0)
      printf("%s starts with %g\n", tensor.name, *(const float *)tensor.data);
  }
  weft_free(model);
  return 0;
}
