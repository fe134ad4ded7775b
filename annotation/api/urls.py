from django.urls import path

from annotation.api import workers

urlpatterns = [
    path("projects/<slug:slug>/answers", workers.Answers.as_view()),
    path("projects/<slug:slug>/next", workers.Next.as_view()),
    path("projects/<slug:slug>/undo", workers.Undo.as_view()),
    path("projects/<slug:slug>/leave", workers.Leave.as_view()),
    path("projects/<slug:slug>/withdraw", workers.Withdraw.as_view()),
    path("projects/<slug:slug>/messages", workers.Messages.as_view()),
    path("projects/<slug:slug>/proposals", workers.Proposals.as_view()),
    path("projects/<slug:slug>/search", workers.Search.as_view()),
    path("projects/<slug:slug>/tasks/<int:task_id>/document", workers.TaskDocument.as_view()),
    path("invitations/<slug:code>/join", workers.Join.as_view()),
]
