// An agent with one tool, which prints every event.
//
//     cc letters.c $(pkg-config --cflags --libs benthic) -o letters
//     ./letters MODEL "How many letters are in the word benthic?"

#include <benthic/benthic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char kParameters[] =
    "{\"type\": \"object\", \"properties\": {\"word\": {\"type\": \"string\"}}, \"required\": [\"word\"]}";

static void check(benthic_status status) {
  if (status == BENTHIC_OK) return;
  fprintf(stderr, "%s: %s\n", benthic_status_name(status), benthic_last_error());
  exit(1);
}

// A real program would read the arguments with its JSON library.
static void count_letters(benthic_job* job, const benthic_event* event) {
  char word[256] = "";
  char count[32];
  sscanf(event->call->arguments.data, " { \"word\" : \"%255[^\"]", word);
  snprintf(count, sizeof count, "%zu", strlen(word));
  check(benthic_job_answer(job, event->ticket, count, BENTHIC_TERMINATED, 0));
}

static void on_event(benthic_job* job, const benthic_event* event, void* user_data) {
  (void)user_data;
  const char* text = event->text.data;
  const benthic_call* call = event->call;
  const benthic_result* result = event->result;
  switch (event->type) {
    case BENTHIC_EVENT_RUN_TOOL:
      count_letters(job, event);
      break;
    case BENTHIC_EVENT_PROGRESS:
      printf("progress: %d of %d, %d reused\n", event->progress->done, event->progress->total, event->progress->reused);
      break;
    case BENTHIC_EVENT_REASONING:
      printf("reasoning: %s\n", text);
      break;
    case BENTHIC_EVENT_TEXT:
      printf("text: %s\n", text);
      break;
    case BENTHIC_EVENT_MESSAGE:
      printf("message: %s (%zu calls)\n", result->message->text.data, result->message->call_count);
      break;
    case BENTHIC_EVENT_TOOL_CALL:
      printf("tool call: %s %s\n", call->name.data, call->arguments.data);
      break;
    case BENTHIC_EVENT_INVALID_CALL:
      printf("invalid call: %s: %s\n", call->name.data, text);
      break;
    case BENTHIC_EVENT_TOOL_RESULT:
      printf("tool result: %s gave %s\n", call->name.data, text);
      break;
    case BENTHIC_EVENT_DONE:
      printf("done: %s after %d rounds\n", result->finish, result->rounds);
      break;
    default:
      break;
  }
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: letters MODEL TASK\n");
    return 2;
  }
  benthic_model* model;
  benthic_agent* agent;
  benthic_job* job;
  const benthic_option options[] = {{"temperature", "0"}, {"max_tokens", "200"}, {NULL, NULL}};

  check(benthic_model_load(argv[1], NULL, NULL, NULL, &model));
  check(benthic_agent_create(model, NULL, options, &agent));
  check(benthic_agent_add_tool(agent, "count_letters", "Counts the letters in a word.", kParameters, NULL));
  check(benthic_agent_run(agent, argv[2], BENTHIC_TERMINATED, NULL, &job));
  check(benthic_job_wait(job, on_event, NULL, NULL));

  benthic_job_free(job);
  benthic_agent_free(agent);
  benthic_model_free(model);
  return 0;
}
