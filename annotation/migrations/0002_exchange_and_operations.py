import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('annotation', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='LogEntry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('slug', models.CharField(blank=True, max_length=60)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('account', models.CharField(blank=True, max_length=150)),
                ('through', models.CharField(choices=[('page', 'Page'), ('token', 'API token'), ('command', 'Command')], max_length=7)),
                ('token', models.CharField(blank=True, max_length=100)),
                ('action', models.TextField()),
                ('changes', models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name='Merge',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('old', models.TextField()),
                ('new', models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name='Release',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=40)),
                ('notes', models.TextField(blank=True)),
                ('options', models.JSONField()),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('mentions', models.IntegerField()),
                ('omissions', models.JSONField()),
                ('stored', models.CharField(max_length=100)),
                ('size', models.BigIntegerField()),
                ('sha256', models.CharField(max_length=64)),
                ('checksums', models.JSONField()),
                ('last_answer', models.BigIntegerField()),
                ('withdrawals', models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name='RemoteHost',
            fields=[
                ('name', models.CharField(max_length=300, primary_key=True, serialize=False)),
                ('free_at', models.DateTimeField()),
                ('trouble', models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name='RemoteReply',
            fields=[
                ('key', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('reply', models.TextField()),
                ('fetched', models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name='StagedAnswer',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('worker', models.CharField(max_length=64)),
                ('outcome', models.CharField(max_length=9)),
                ('entity', models.TextField(null=True)),
                ('seconds', models.FloatField()),
                ('shown', models.JSONField()),
                ('suggestion', models.TextField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('scope', models.CharField(choices=[('link', 'Link: use the linker and look up entities'), ('read', 'Read: also read and export the data'), ('write', 'Write: all that your role allows')], max_length=5)),
                ('name', models.CharField(blank=True, max_length=100)),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('opening', models.CharField(max_length=10)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('expires', models.DateTimeField(null=True)),
                ('last_used', models.DateTimeField(null=True)),
            ],
        ),
        migrations.RemoveIndex(
            model_name='mention',
            name='annotation__project_706965_idx',
        ),
        migrations.RemoveIndex(
            model_name='mention',
            name='queue',
        ),
        migrations.RemoveIndex(
            model_name='mention',
            name='checks',
        ),
        migrations.RemoveIndex(
            model_name='mention',
            name='links',
        ),
        migrations.RemoveIndex(
            model_name='mention',
            name='namesakes',
        ),
        migrations.RemoveIndex(
            model_name='mention',
            name='sample',
        ),
        migrations.AddField(
            model_name='knowledgebase',
            name='address',
            field=models.TextField(blank=True, default=''),
        ),
        migrations.AddField(
            model_name='knowledgebase',
            name='language',
            field=models.CharField(blank=True, default='', max_length=35),
        ),
        migrations.AddField(
            model_name='project',
            name='has_merges',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='project',
            name='opening',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='project',
            name='swept_answer',
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name='worker',
            name='imported',
            field=models.IntegerField(default=0),
        ),
        migrations.AlterField(
            model_name='job',
            name='kind',
            field=models.CharField(choices=[('load', 'Upload'), ('settle', 'Consensus'), ('train', 'Training'), ('simulate', 'Simulation'), ('export', 'Export'), ('release', 'Release'), ('import', 'Import'), ('delete', 'Deletion')], max_length=8),
        ),
        migrations.AlterField(
            model_name='task',
            name='purpose',
            field=models.CharField(choices=[('label', 'Label'), ('audit', 'Audit'), ('check', 'Check'), ('qualification', 'Qualification'), ('imported', 'Imported')], max_length=13),
        ),
        migrations.AddIndex(
            model_name='entity',
            index=models.Index(condition=models.Q(('retired', True)), fields=['kb', 'key'], name='retired'),
        ),
        migrations.AddIndex(
            model_name='mention',
            index=models.Index(condition=models.Q(('project__isnull', False)), fields=['project', 'source', 'concern', 'confidence'], name='states'),
        ),
        migrations.AddIndex(
            model_name='mention',
            index=models.Index(condition=models.Q(('project__isnull', False), ('wanted__gt', models.F('held'))), fields=['project', 'hard', '-priority', 'id'], name='queue'),
        ),
        migrations.AddIndex(
            model_name='mention',
            index=models.Index(condition=models.Q(('project__isnull', False), ('known', True)), fields=['project', 'revealed', 'lot'], name='checks'),
        ),
        migrations.AddIndex(
            model_name='mention',
            index=models.Index(condition=models.Q(('project__isnull', False)), fields=['project', 'entity', 'source', 'concern', 'confidence'], name='links'),
        ),
        migrations.AddIndex(
            model_name='mention',
            index=models.Index(models.F('project'), models.Func(models.F('name'), template='substr(%(expressions)s, 1, 200)'), models.F('id'), condition=models.Q(('project__isnull', False)), name='namesakes'),
        ),
        migrations.AddIndex(
            model_name='mention',
            index=models.Index(condition=models.Q(('project__isnull', False), ('gold', None), ('lot__gte', 0)), fields=['project', '-lot'], name='sample'),
        ),
        migrations.AddField(
            model_name='logentry',
            name='project',
            field=models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='log', to='annotation.project'),
        ),
        migrations.AddField(
            model_name='merge',
            name='kb',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='merges', to='annotation.knowledgebase'),
        ),
        migrations.AddField(
            model_name='release',
            name='project',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='releases', to='annotation.project'),
        ),
        migrations.AddField(
            model_name='stagedanswer',
            name='mention',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='annotation.mention'),
        ),
        migrations.AddField(
            model_name='stagedanswer',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='staged_answers', to='annotation.project'),
        ),
        migrations.AddField(
            model_name='token',
            name='project',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='annotation.project'),
        ),
        migrations.AddField(
            model_name='token',
            name='user',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='api_tokens', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddIndex(
            model_name='logentry',
            index=models.Index(fields=['project', 'id'], name='annotation__project_89c0c0_idx'),
        ),
        migrations.AddConstraint(
            model_name='merge',
            constraint=models.UniqueConstraint(fields=('kb', 'old'), name='one_merge_an_id'),
        ),
        migrations.AddConstraint(
            model_name='release',
            constraint=models.UniqueConstraint(fields=('project', 'name'), name='one_release_a_name'),
        ),
    ]
